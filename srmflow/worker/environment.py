"""Puts a command into its `[environment]`: the container, the archive, the variables and the setup script."""

from __future__ import annotations

import codecs
import os
import shlex
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from srmflow.storage import credentials
from srmflow.storage.redact import redact
from srmflow.storage.store import Store
from srmflow.tasks.spec import SOFTWARE, Environment
from srmflow.worker.causes import Failure
from srmflow.worker.payload import Command, Ending, Execute, in_words
from srmflow.worker.software import Installer, apptainer

_CREDENTIAL_FILES = {"proxy": "X509_USER_PROXY", "token": "BEARER_TOKEN_FILE"}
_SEEN_INSIDE = (*_CREDENTIAL_FILES.values(), "X509_CERT_DIR", "_CONDOR_CREDS", "TMPDIR", SOFTWARE)
# A sourced script would see the command's arguments as its own. It may change folder, as CMSSW's does.
# With `||` on its line, its `set -e` would have no effect.
_SOURCE = """srmflow_command=("$@"); set --
. {script} </dev/null >&2
srmflow_status=$?; [ $srmflow_status = 0 ] || exit $srmflow_status
cd {folder} && set -- "${{srmflow_command[@]}}" || exit"""


@dataclass(frozen=True)
class Launcher:
    """An environment that is installed on this machine, with one task's values filled in."""

    home: Path
    """A folder above the command's."""
    variables: Mapping[str, str]
    setup: str
    software: Path | None
    image: Path | None
    visible: Sequence[str] = ()
    """Further paths that the container needs."""

    @classmethod
    def install(
        cls, installer: Installer, store: Store | None, wanted: Environment, fields: Mapping[str, object]
    ) -> Launcher:
        software = installer.archive(store, wanted.archive) if wanted.archive else None
        image = installer.image(store, wanted) if wanted.image or wanted.container else None
        variables = {name: _located(text.format_map(fields), software) for name, text in wanted.vars}
        return cls(installer.home, variables, _located(wanted.setup, software), software, image)

    def run(self, execute: Execute, command: Command) -> Ending:
        arguments = [_located(word, self.software) for word in command.arguments]
        environment = {**_credential_files(), **command.environment}
        if self.software:
            environment[SOFTWARE] = str(self.software)
        command = replace(command, arguments=arguments, environment=environment)
        if not (self.setup or self.software or self.image):
            return execute(replace(command, environment={**environment, **self.variables}))
        if self.setup and not self.setup.startswith("/"):
            _make_plain(command.folder / self.setup)
        with tempfile.TemporaryDirectory(prefix="srmflow-launch-", dir=self.home) as name:
            script, reached = Path(name, "launch"), Path(name, "reached")
            script.write_bytes(os.fsencode(self._script(command.folder, reached)))
            launch = replace(command, arguments=["bash" if self.setup else "sh", str(script), *arguments])
            ending = execute(self._contained(launch) if self.image else launch)
            stage = reached.read_text().strip() if reached.exists() else ""
        if stage != "command" and not (ending.timed_out or ending.disk_full):
            raise self._failure(stage, ending, arguments[0])
        return ending

    def _script(self, folder: Path, reached: Path) -> str:
        """Variables are set inside, or the image's own would win. `reached` gets how far it came."""
        note = f">|{shlex.quote(str(reached))}"
        lines = [f"export {name}={shlex.quote(value)}" for name, value in self.variables.items()]
        if self.software:
            lines.append(f'export PATH="${SOFTWARE}/bin:$PATH"')
        if self.setup:
            source = _SOURCE.format(
                script=shlex.quote(str(folder / self.setup)), folder=shlex.quote(str(folder))
            )
            lines += [f"echo setup {note}", source]
        lines += [f"echo program {note}", 'command -v "$1" >/dev/null || exit', f"echo command {note}"]
        return "\n".join([*lines, 'exec "$@"\n'])

    def _contained(self, command: Command) -> Command:
        program, variables = apptainer()
        variables |= {k: v for k, v in self.variables.items() if k.startswith(("APPTAINER", "SINGULARITY"))}
        inside = command.variables()
        paths = [str(self.home), "/cvmfs", *self.visible, *filter(None, map(inside.get, _SEEN_INSIDE))]
        binds = [f"--bind={path}" for path in sorted(set(paths)) if path[0] == "/" and os.path.exists(path)]
        options = [f"--home={command.folder}", f"--pwd={command.folder}", *binds]
        arguments = [program, "--silent", "exec", *options, str(self.image), *command.arguments]
        return replace(
            command, arguments=arguments, environment={**command.environment, **variables}, contained=True
        )

    def _failure(self, stage: str, ending: Ending, program: str) -> Failure:
        if stage == "program":
            return Failure("cannot-start", f"cannot start {program}: the environment has no such program")
        said = " ".join(redact(ending.stderr).strip().splitlines()[-2:])[-500:]
        who = f"the setup script {self.setup}" if stage else "the container" if self.image else "the shell"
        message = f"{who} {in_words(ending.status)} before the command started: {said}"
        remedy = "Its last command must succeed, and it must not call `exit` or `exec`." if stage else ""
        return Failure("environment", message.removesuffix(": "), remedy)


def _located(text: str, software: Path | None) -> str:
    return text.replace(f"${SOFTWARE}", str(software)) if software else text


def _credential_files() -> dict[str, str]:
    """By full paths, since the command does not start in the worker's folder."""
    found = [one for one in credentials.discover() if not one.defect]
    return {_CREDENTIAL_FILES[one.kind]: os.path.realpath(one.path) for one in found if one.path}


def _make_plain(script: Path) -> None:
    """Saved on Windows, it would give each of its variables a carriage return."""
    saved = script.read_bytes()
    if (plain := saved.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")) != saved:
        script.unlink()
        script.write_bytes(plain)
