"""A record: what one execution of one task produced. It is written once and never changed."""

from __future__ import annotations

import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from srmflow.errors import SrmflowError, UsageError
from srmflow.manifest import formats, names
from srmflow.manifest.layout import Target, layout
from srmflow.manifest.names import NONE, RecordName
from srmflow.storage.urls import relative_path

UNKNOWN = NONE
"""The fingerprint of code that nobody saw, as for adopted results."""


class BadRecord(SrmflowError):
    """A record that is torn, empty or not ours."""


class NewerFormat(BadRecord):
    def __init__(self, url: str) -> None:
        super().__init__(f"{url} was written by a newer srmflow", "Upgrade srmflow. Nothing was changed.")


class Product(NamedTuple):
    """A file that the payload wrote, and its final path. Once it is uploaded, a `File` stands for it."""

    name: str
    local: Path
    path: str
    mode: int | None = None


class File(NamedTuple):
    name: str
    """In the job's folder."""
    path: str
    size: int
    adler32: str
    verified: str = "checksum"
    upload: str | None = None
    """Where the bytes lie until they are renamed to `path`."""
    crc32: str | None = None
    """Adler-32 alone would often take two short files for the same."""
    mode: int | None = None
    etag: str | None = None
    """What an object store called the bytes when they were stored."""


class Stamp(NamedTuple):
    """What a declared input was when the task ran."""

    name: str
    source: str
    content: str | None
    """None if only the source counts."""


def fingerprint_of(stamps: Sequence[Stamp]) -> str:
    """Where the content is known, it makes no difference where it came from."""
    known = sorted([name, content or source] for name, source, content in stamps)
    return names.digest(json.dumps(known)) if stamps else NONE


@dataclass(frozen=True)
class Record:
    task: str
    files: tuple[File, ...]
    code: str = UNKNOWN
    basis: str = NONE
    """The fingerprint of the task's parents, its entries of a list and its sample's values."""
    seed: int | None = None
    about: Mapping[str, Any] = field(default_factory=dict)
    """Staged files, parents, host, times and peak memory. Whether a task is done does not rest on these."""
    stamps: tuple[Stamp, ...] = ()
    outputs: tuple[Target, ...] = ()
    """As they were declared, with those that got no file."""
    folders: tuple[str, ...] = ()
    """The empty folders of folder outputs, by their names in the job's folder."""
    metrics: Mapping[str, Any] = field(default_factory=dict)
    generation: int = 0
    """How many of the task's records had been retired. So a `redo` is news even if the bytes are the same."""
    input_sizes: Mapping[str, int] = field(default_factory=dict)
    """Of the staged files that no other task shares, by their names in the job's folder."""
    format: int = names.FORMAT
    """The format that it was read in."""

    @property
    def sizes(self) -> dict[str, int]:
        return {file.path: file.size for file in self.files}

    @property
    def targets(self) -> Sequence[Target]:
        """Its outputs. Format 1 records none, so there each file counts as one."""
        return self.outputs or [Target(file.path, name=file.name) for file in self.files]

    def encode(self, listed: str, nonce: str) -> tuple[RecordName, bytes]:
        """Its name and content, in the current format."""
        fields = {key: getattr(self, key) for key in formats.CURRENT.record_keys}
        fields |= {key: [one._asdict() for one in fields[key]] for key in ("files", "stamps", "outputs")}
        data = (json.dumps(fields | {"format": names.FORMAT, "nonce": nonce}) + "\n").encode()
        return self.name_for(data, listed), data

    def name_for(self, data: bytes, listed: str) -> RecordName:
        """The name that goes with its content, `data`."""
        name = RecordName(
            leaf=names.locate(self.task)[1],
            format=str(names.FORMAT),
            listed=listed,
            length=str(len(data)),
            layout=layout(self.targets, self.sizes),
            code=self.code,
            basis=self.basis,
            seal=names.seal(f"{zlib.adler32(data):08x}", ((file.path, file.adler32) for file in self.files)),
            token=names.digest(data.decode()),
            inputs=fingerprint_of(self.stamps),
            sizes=names.digest_of_pairs(self.input_sizes.items()),
            etags=names.digest_of_pairs((file.path, file.etag) for file in self.files if file.etag),
        )
        held = {target.path: self._summary(target) for target in self.targets}
        return name._replace(contents=names.contents(name, held.items()))

    def _summary(self, target: Target) -> str:
        """All that a later task gets of one output."""
        files = [file for file in self.files if target.holds(file.path)]
        held = sorted([file.name, file.size, file.adler32, file.crc32, file.mode] for file in files)
        return json.dumps([held, sorted(self.folders), self.metrics, self.generation], sort_keys=True)


def parse_json(data: bytes, url: str) -> dict[str, Any]:
    """Any file of the manifest, if it is in a format that we know."""
    try:
        fields = json.loads(data)
        if fields["format"] > names.FORMAT:
            raise NewerFormat(url)
    except (ValueError, TypeError, KeyError, RecursionError):
        raise BadRecord(f"{url} is {'torn, or not a record' if data else 'empty'}") from None
    return dict(fields)


def decode(name: RecordName, data: bytes, url: str) -> Record:
    fields = parse_json(data, url)
    if names.digest(data.decode(errors="replace")) != name.token:
        raise BadRecord(f"{url} was changed after it was written")
    try:
        known = {key: fields[key] for key in formats.numbered(fields["format"]).record_keys}
        for key, kind in (("files", File), ("stamps", Stamp), ("outputs", Target)):
            known[key] = tuple(kind(**one) for one in known.get(key, ()))
        known["folders"] = tuple(known.get("folders", ()))
        record = Record(**known)
        # These are renamed, made and fetched, so none may point outside the storage or the job's folder.
        for path in (*record.folders, *(target.path for target in record.outputs)):
            relative_path(path)
        for file in record.files:
            for path in (file.name, file.path, file.upload or file.path):
                relative_path(path)
        return record
    except (AttributeError, KeyError, TypeError, UsageError):
        raise BadRecord(f"{url} lacks a field, or names a path outside the storage") from None
