"""Checks `[environment]`."""

import json
import os
import re
import tarfile
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from srmflow.campaign import image_pins, schema, shipping, software
from srmflow.campaign.key_errors import at
from srmflow.campaign.model import per_attempt
from srmflow.campaign.templates import as_texts, checked
from srmflow.errors import UsageError
from srmflow.manifest import names
from srmflow.tasks.spec import SOFTWARE, Environment, Software

_BRING_FILES = ("transfer_input_files", "input", "container_image", "docker_image", "+singularityimage")
_CREDENTIAL_FILE = re.compile(r"^(x509|bt_u|krb5cc)|(proxy|token|\.pem|\.use|\.keytab)$")
_IMAGE_URL = re.compile(r"(docker|oras|library|shub|https?)://[^\s@]+(@sha256:\w+)?")


class Environments:
    """Lays each group's table over `[environment]`. Software that many groups share is read once."""

    def __init__(self, shared: schema.EnvironmentTable, base: Path) -> None:
        self._shared = shared
        self.base = base
        self._digests: dict[Path, software.CodeDigests] = {}
        self._pins: dict[str, str] = {}
        self.brought: list[Path] = []
        """The local files that submit commands bring to a job, but for images."""

    def shipped(self, own: schema.EnvironmentTable) -> list[str]:
        """The setup script, if it travels as `ship` does."""
        setup = self._value(own, "setup")
        if not setup or setup.startswith(("/", f"${SOFTWARE}/")):
            return []
        if not os.path.isfile(self._path(setup)):
            raise UsageError(
                f"environment.setup: there is no file {setup} in {self.base}",
                "Put the commands in a script, and give its path.",
            )
        return [setup]

    def make(
        self, key: str, own: schema.EnvironmentTable, examples: Mapping[str, object], *, step: bool
    ) -> tuple[Environment, software.CodeDigests]:
        """A group's environment, and its digests, which are empty if nothing is set.

        A step goes without shared variables that need other placeholders.
        """

        def where(name: str) -> str:
            return f"{key}.environment.{name}" if getattr(own, name) is not None else f"environment.{name}"

        variables = {}
        for name, text in sorted(as_texts(self._shared.vars | own.vars).items()):
            inherited = name not in own.vars
            with at(f"{'' if inherited else key + '.'}environment.vars.{name}"):
                try:
                    variables[name] = checked(_variable(name, text), examples)
                except UsageError:
                    if not (step and inherited):
                        raise
        with at(where("archive")):
            archive = self._archive(self._value(own, "archive"))
        with at(where("container")):
            container = self._value(own, "container")
            image = self._image(container)
        setup, script = self._value(own, "setup"), ""
        with at(where("setup")):
            if self.shipped(own):
                (setup,) = shipping.resolve([setup], self.base)
            elif setup.startswith("$") and not archive:
                raise UsageError(f"there is no ${SOFTWARE} without an `archive`", "Name the archive.")
            elif not container and _is_here(setup):
                script = self.digests(Path(setup)).with_git
        with at(where("modules")):
            modules = _modules(self._shared.modules if own.modules is None else own.modules)
        made = Environment(
            tuple(variables.items()), setup, archive, "" if image else container, image, modules=modules
        )
        if made == Environment():
            return made, software.CodeDigests("", "")
        stored = [self.digests(Path(one.source)) if one else (None, None) for one in (archive, image)]
        digests = [
            names.digest(json.dumps([made.vars, setup, script, made.container, *both, *modules]))
            for both in zip(*stored, strict=True)
        ]
        if image_pins.has_tag(container):
            made = replace(made, container=self.pin(container) or container)
        return replace(made, digest=digests[1]), software.CodeDigests(*digests)

    def pin(self, address: str) -> str:
        """The address with its image's digest. Each server is asked once, so that all groups get the same."""
        if address not in self._pins:
            self._pins[address] = image_pins.pin(address)
        return self._pins[address]

    def unpinned(self, container: str) -> str:
        """The address as the campaign has it."""
        return next((given for given, pinned in self._pins.items() if pinned == container != ""), container)

    def of_submit_commands(self, condor: Mapping[str, object]) -> list[object]:
        """What else a payload is given, for its fingerprint. Moving the campaign changes none of it."""
        found: list[object] = []
        for key, given in sorted((key.lower().replace("my.", "+"), value) for key, value in condor.items()):
            for value in per_attempt(given):
                if key == "environment":
                    found.append(value)
                elif key in _BRING_FILES:
                    found += [self.brought_file(key, entry.strip(' "')) for entry in value.split(",")]
        return found

    def brought_file(self, key: str, text: str) -> object:
        """What stands for a file in the fingerprint: its content, unless that keeps changing."""
        name = os.path.basename(text)
        if text.startswith("/") and _is_here(text) and not self.is_credential(text):
            with suppress(UsageError):
                if not self.base.is_relative_to(os.path.normpath(text)):
                    digest = self.digests(Path(text)).with_git
                    self.brought += [] if key.endswith("image") else [Path(text)]
                    return [name, digest]
        return text.removeprefix(f"{self.base}/")

    @staticmethod
    def is_credential(path: str) -> bool:
        return bool(_CREDENTIAL_FILE.search(os.path.basename(path)))

    def _value(self, own: schema.EnvironmentTable, name: str) -> str:
        value: str | None = getattr(own, name)
        text = (getattr(self._shared, name) or "") if value is None else value
        return text.replace(f"${{{SOFTWARE}}}", f"${SOFTWARE}")

    def _path(self, text: str) -> Path:
        return Path(os.path.normpath(self.base / os.path.expanduser(text)))

    def digests(self, path: Path, *, is_image: bool = False) -> software.CodeDigests:
        if path not in self._digests:
            self._digests[path] = software.digests(path, is_image=is_image)
        return self._digests[path]

    def _software(self, text: str, file_kind: str) -> Software:
        path = self._path(text)
        if not os.path.exists(path):
            raise UsageError(f"{text} does not exist", f"Give a local path, which starts at {self.base}.")
        if self.base.is_relative_to(path):
            raise UsageError(f"{text} holds the campaign's own folder", "Name the software's own folder.")
        digest = self.digests(path, is_image=file_kind == "file").today
        return Software(digest, "folder" if path.is_dir() else file_kind, str(path))

    def _archive(self, text: str) -> Software | None:
        if not text:
            return None
        found = self._software(text, "tar")
        if found.kind == "folder" or tarfile.is_tarfile(found.source):
            return found
        if zipfile.is_zipfile(found.source):
            return replace(found, kind="zip")
        raise UsageError(
            f"{text} is no archive that jobs can unpack",
            "Give a folder, a .tar, .tar.gz, .tar.bz2, .tar.xz or .zip. An image goes under `container`.",
        )

    def _image(self, text: str) -> Software | None:
        if "://" in text and not _IMAGE_URL.fullmatch(text):
            raise UsageError(
                "this is no address of an image",
                "Write it like docker://registry.example.org/el9:1.2, without a password.",
            )
        if not text or "://" in text or (text.startswith("/") and not _is_here(text)):
            return None
        return self._software(text, "file")


def _is_here(path: str) -> bool:
    """Whether this machine has the path. CVMFS never counts, so that a campaign reads alike without it."""
    return not path.startswith("/cvmfs/") and os.path.exists(path)


def _modules(given: list[str] | None) -> tuple[str, ...]:
    """The names of the modules. An entry may hold several, as after `module load`."""
    modules = tuple(name for entry in given or () for name in entry.split())
    for name in modules:
        if name.startswith("-") or name in ("module", "load"):
            raise UsageError(
                f"{name!r} is no module's name", 'Write a list, such as ["gcc/13", "root/6.32"].'
            )
    return modules


def _variable(name: str, text: str) -> str:
    if not (name.isidentifier() and name.isascii()) or name.startswith("SRMFLOW_"):
        raise UsageError(
            "this cannot name a variable", "Use letters, digits and _, and do not start with SRMFLOW_."
        )
    if re.search(rf"\$\{{*{name}\b", text):
        raise UsageError(f"${name} is not expanded here", "Extend the variable in a `setup` script.")
    return text
