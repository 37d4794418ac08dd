"""Finds the version behind a fingerprint: in today's files, in the state folder, or in a description."""

import hashlib
import os
import tempfile
import tomllib
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from srmflow.campaign.description.reading import Description, fetch_zip, with_scripts
from srmflow.campaign.model import Campaign
from srmflow.campaign.versions import kept
from srmflow.campaign.versions.version import Version, codes_of, files_of, settings_of, version_of
from srmflow.errors import UsageError
from srmflow.storage.store import Store
from srmflow.tasks.spec import Group


class KnownVersions:
    """Looks versions up. It reads descriptions only for those that this machine lacks, and each once."""

    def __init__(self, campaign: Campaign, store: Store) -> None:
        self._campaign, self._store = campaign, store
        self._todays: dict[str, Version] = {}
        self._paths: dict[str, Path] = {}
        self._described: dict[str, Version] = {}
        self._texts: dict[str, tuple[str, bytes]] = {}
        """The names and contents of the descriptions' files, by SHA-256."""
        self._unread = self._read_descriptions()

    def today(self, group: Group) -> Version | None:
        """The group's version of today. Only a campaign that is read from its storage may lack it."""
        if self._campaign.spec.described:
            return self.find(group.code)
        if group.key not in self._todays:
            version = self._todays[group.key] = version_of(self._campaign, group)
            for name, path in files_of(self._campaign, group).items():
                self._paths[version.files.get(name, "")] = path
        return self._todays[group.key]

    def find(self, code: str) -> Version | None:
        if version := kept.recall(self._campaign, code):
            return version
        for group in self._campaign.spec.groups:
            if code in codes_of(group) and not self._campaign.spec.described:
                return self.today(group)
        while code not in self._described and next(self._unread, False):
            pass
        return self._described.get(code)

    def text(self, name: str, sha256: str) -> str | None:
        """A file of a version that was found. None if it is not to be had, or is no text."""
        data = self._texts[sha256][1] if sha256 in self._texts else kept.recall_text(self._campaign, sha256)
        path = self._paths.get(sha256)
        if data is None and path and path.stat().st_size <= kept.LARGEST_TEXT:
            data = path.read_bytes()
        return None if data is None else kept.as_text(name, data)

    def keep_described(self) -> None:
        """Copy all versions from the storage's descriptions into the state folder. Raises `OSError`."""
        for _ in self._unread:
            pass
        for name, data in self._texts.values():
            kept.keep_text(self._campaign, name, data)
        for code, version in self._described.items():
            kept.keep(self._campaign, code, version)

    def _read_descriptions(self) -> Iterator[bool]:
        """Read the descriptions, newest first, and yield after each."""
        zips: dict[str, dict[str, str]] = {}
        for found in with_scripts(self._store):
            if found.files not in zips:
                zips[found.files] = self._read_zip(found)
            for group in found.spec.groups:
                version = _version_in(found, group, zips[found.files])
                self._described = dict.fromkeys(codes_of(group), version) | self._described
            yield True

    def _read_zip(self, found: Description) -> dict[str, str]:
        """The SHA-256 of each file. Nothing, if the zip is lost."""
        digests = {}
        with (
            tempfile.TemporaryDirectory(prefix="srmflow-") as scratch,
            suppress(UsageError, zipfile.BadZipFile),
        ):
            fetch_zip(self._store, found, Path(scratch, "zip"))
            with zipfile.ZipFile(Path(scratch, "zip")) as packed:
                for name in packed.namelist():
                    data = packed.read(name)
                    digests[name] = hashlib.sha256(data).hexdigest()
                    if len(data) <= kept.LARGEST_TEXT:
                        self._texts[digests[name]] = name, data
        return digests


def _version_in(found: Description, group: Group, digests: Mapping[str, str]) -> Version:
    with suppress(KeyError, msgspec.ValidationError):
        return msgspec.convert(found.versions[group.key], Version)
    # The first release stored no versions, so the campaign file must tell which files were the group's.
    version = Version(settings=settings_of(group), files={}, knows_submit_commands=False)
    files: dict[str, str] = {}
    for name, root in _shipped(found, group).items():
        below = [one for one in (*digests, *found.left_out) if Path(one).is_relative_to(root)]
        files |= {name + one.removeprefix(root): digests.get(one, "") for one in below or [root]}
    return replace(version, files=files)


def _shipped(found: Description, group: Group) -> dict[str, str]:
    """The names in the zip, by those in the job's folder."""
    try:
        document = tomllib.loads(found.file)
    except tomllib.TOMLDecodeError:
        return {}
    table = document
    for key in group.table.split(".", 1):
        table = table.get(key, {})
    entries = table.get("ship", document.get("events", {}).get("ship", []) if group.sample else [])

    def in_zip(entry: str) -> str:
        return found.places.get(entry, os.path.normpath(entry))

    if isinstance(entries, dict):
        shipped = {os.path.normpath(name): in_zip(entry) for name, entry in entries.items()}
    else:
        shipped = {in_zip(entry): in_zip(entry) for entry in entries}
    setup = group.environment.setup
    return shipped | ({setup: setup} if setup and not setup.startswith(("/", "$")) else {})
