"""Puts a command into its `[environment]`: the container, the archive, variables, modules and `setup`."""

from __future__ import annotations

import codecs
import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from srmflow.storage import credentials
from srmflow.storage.redact import redact
from srmflow.storage.store import Store
from srmflow.tasks.spec import SOFTWARE, Environment
from srmflow.worker.causes import Failure
from srmflow.worker.container import contained
from srmflow.worker.launch_script import launch_script
from srmflow.worker.payload import Command, Ending, Execute, in_words
from srmflow.worker.pipes import failing_with_its_pipes
from srmflow.worker.software import Installer

_CREDENTIAL_FILES = {"proxy": "X509_USER_PROXY", "token": "BEARER_TOKEN_FILE"}
_SOFTWARE_VARIABLE = re.compile(rf"\${SOFTWARE}|\$\{{{SOFTWARE}\}}")
_REMEDIES = {
    "archive": "Pack the program itself, as conda-pack does, or use machines that have the link's target.",
    "modules": "Compare `modules` with what `module avail` shows on that machine.",
    "setup": "Mend that line, or put `|| true` after it. The script must not call `exit` or `exec`.",
}


@dataclass(frozen=True)
class Launcher:
    """An environment that is installed on this machine, with one task's values filled in."""

    home: Path
    """A folder above the command's."""
    wanted: Environment
    variables: Mapping[str, str]
    software: Path | None
    image: Path | None
    visible: Sequence[str] = ()
    """Further paths that the container needs."""
    exports_functions: bool = False
    """A bash that the command starts has the functions of `setup`."""

    @classmethod
    def install(
        cls, installer: Installer, store: Store | None, wanted: Environment, fields: Mapping[str, object]
    ) -> Launcher:
        software = installer.archive(store, wanted.archive) if wanted.archive else None
        image = installer.image(store, wanted) if wanted.image or wanted.container else None
        variables = {name: _located(text.format_map(fields), software) for name, text in wanted.vars}
        return cls(installer.home, wanted, variables, software, image)

    @property
    def needs_bash(self) -> bool:
        return bool(self.wanted.setup or self.wanted.modules)

    def located(self, words: Sequence[str]) -> list[str]:
        """The words, with the archive's folder for $SRMFLOW_SOFTWARE."""
        return [_located(word, self.software) for word in words]

    def run(self, execute: Execute, command: Command) -> Ending:
        arguments = failing_with_its_pipes(self.located(command.arguments))
        environment = {**_credential_files(), **command.environment}
        if self.software:
            environment[SOFTWARE] = str(self.software)
        command = replace(command, arguments=arguments, environment=environment)
        if not (self.needs_bash or self.software or self.image):
            return execute(replace(command, environment={**environment, **self.variables}))
        with tempfile.TemporaryDirectory(prefix="srmflow-launch-", dir=self.home) as name:
            script, stage_file = Path(name, "launch"), Path(name, "stage")
            script.write_bytes(os.fsencode(self._script(command.folder, stage_file)))
            launch = replace(
                command, arguments=["bash" if self.needs_bash else "sh", str(script), *arguments]
            )
            if self.image:
                visible = [str(self.home), *self.visible]
                launch = contained(launch, self.image, self.variables, visible, gpus=self.wanted.gpus)
            ending = execute(launch)
            stage = stage_file.read_text().strip() if stage_file.exists() else ""
        if stage != "command" and not (ending.timed_out or ending.disk_full or ending.memory_kill):
            raise self._failure(stage, ending, arguments[0])
        return ending

    def _script(self, folder: Path, stage_file: Path) -> str:
        setup = _located(self.wanted.setup, self.software)
        if setup and not setup.startswith("/"):
            _make_plain(folder / setup)
        return launch_script(
            folder,
            stage_file,
            variables=self.variables,
            programs=self.software and self.software / "bin",
            modules=self.wanted.modules,
            setup=setup,
            exports_functions=self.exports_functions,
        )

    def _failure(self, stage: str, ending: Ending, program: str) -> Failure:
        if stage == "program":
            return Failure("cannot-start", f"cannot start {program}: the environment has no such program")
        lines = [line.strip() for line in redact(ending.stderr).splitlines() if line.strip()]
        said = " ".join(lines[:3] if stage == "modules" else lines[-2:])[-500:]
        if stage == "archive":
            message = f"the archive cannot be used on this machine: {said}"
        elif stage == "modules":
            message = f"cannot load the modules {', '.join(self.wanted.modules)}: {said}"
        else:
            shell = "the container" if self.image else "the shell"
            who = f"the setup script {self.wanted.setup}" if stage else shell
            message = f"{who} {in_words(ending.status)} before the command started: {said}"
        return Failure("environment", message.removesuffix(": "), _REMEDIES.get(stage, ""))


def _located(text: str, software: Path | None) -> str:
    return _SOFTWARE_VARIABLE.sub(lambda _: str(software), text) if software else text


def _credential_files() -> dict[str, str]:
    """The variables that name the credentials, with full paths: the command starts in another folder."""
    found = [one for one in credentials.discover() if not one.defect]
    return {_CREDENTIAL_FILES[one.kind]: os.path.realpath(one.path) for one in found if one.path}


def _make_plain(script: Path) -> None:
    """Take a Windows mark and line ends out of a script, or its variables would end in a return."""
    saved = script.read_bytes()
    if (plain := saved.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")) != saved:
        script.unlink()
        script.write_bytes(plain)
