"""Copies one task: its files, and then its records under the names that they have.

The copy's markers are written before any of this, so a retired record vouches for nothing.
"""

import zlib
from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple

from srmflow.manifest import names
from srmflow.manifest.done import Expectation, Problem, location, verdict_of
from srmflow.manifest.history import TAKEN, History, history_of, is_among, read_if_sound
from srmflow.manifest.markers import mark
from srmflow.manifest.names import BY_AUDIT, IN_PLACE, RecordName
from srmflow.manifest.record import File
from srmflow.results.copy.aliases import may_be_linked
from srmflow.results.copy.file_copier import FileCopier
from srmflow.storage import transfer
from srmflow.storage.faults import NOT_ALLOWED, Fault, StorageError
from srmflow.storage.store import Store
from srmflow.storage.transfer import Content

DAMAGE = ("lost", "checksum", "bad-record")
"""The kinds of problem that the source itself has."""


class Pair(NamedTuple):
    """A task's entries in the two manifests, as names with their sizes."""

    task: str
    source: Mapping[str, int]
    target: Mapping[str, int]

    def history(self, *sides: Mapping[str, int]) -> History:
        merged = {name: size for side in sides for name, size in side.items()}
        return history_of(self.task, [(name.split("~"), size) for name, size in merged.items()])

    @property
    def new_records(self) -> list[RecordName]:
        """Those that the target lacks, or has in part."""
        records = self.history(self.source).records
        return [name for name in records if self.target.get(str(name)) != self.source[str(name)]]

    @property
    def new_markers(self) -> list[str]:
        records = set(map(str, self.history(self.source).records))
        return [name for name in self.source if name not in self.target and name not in records]

    @property
    def condemnations(self) -> list[str]:
        """The markers by which an audit of the copy has retired what is sound at the source."""
        return [name for name in self.target if name.endswith(BY_AUDIT) and name not in self.source]

    @property
    def has_diverged(self) -> bool:
        """Whether the task was run, or redone, on the copy."""
        own = self.history({name: size for name, size in self.target.items() if name not in self.source})
        return bool(own.records or own.retired - own.condemned - self.history(self.source).retired)


class Original(NamedTuple):
    """The record that stands for a task, and those of its files that the copy should hold."""

    name: RecordName
    files: Sequence[File]


def result_of(store: Store, history: History) -> Original | Problem | None:
    """None for a task with no result, and a `Problem` if its record cannot be read.

    `history` is one that `store` has all the records of.
    """
    name = history.unrivalled or (verdict_of(store, history, Expectation()).name if history.live else None)
    if name and (record := read_if_sound(store, history, name)):
        return Original(name, history.kept(name, record))
    if bad := name or next(iter(history.unretired), None):
        return _bad_record(store.url(history.path(bad)))
    return None


def _bad_record(url: str) -> Problem:
    return Problem("bad-record", url, "the record is absent, torn or changed")


def copy_task(
    copier: FileCopier, pair: Pair, result: Original | Problem | None, wanted: Container[str]
) -> list[Problem]:
    """Copy one task, and return its problems. `wanted` has the paths of all results that are being copied.

    A file that the source has lost is lost to the copy too, so that what was made from it can still be had.
    One that cannot be read just now holds its task back, and so does a record.
    """
    if isinstance(result, Problem):
        return [result]
    target, history = copier.target, pair.history(pair.source)
    records = _read_new_records(copier.source, pair, result)
    if isinstance(records, Problem):
        return [records]
    uploads, problems = _upload(copier, pair, result) if result else ({}, [])
    if any(problem.kind in ("tape", "denied", "linked") for problem in problems):
        return problems
    # While another record is live, sizes could make it pass for the owner of the new files.
    rivalled = len(history.unretired) > 1
    if result and copier.renames and pair.new_records:
        old = [file.path for file in _recorded(target, pair) if file.path not in wanted]
        _set_aside(copier, [*old, *(file.path for file in uploads)])
    if rivalled:
        _write_records(target, records)
    for file, upload in uploads.items():
        if result and upload and not copier.try_rename(upload, file.path):
            return copy_task(copier, pair, result, wanted)
    if not rivalled:
        _write_records(target, records)
    if not problems:
        for name in pair.condemnations:
            target.remove(history.path(name))
    return problems


def _set_aside(copier: FileCopier, paths: Sequence[str]) -> None:
    try:
        for path in dict.fromkeys(paths):
            copier.clear(path)
    except StorageError as error:
        if error.fault not in NOT_ALLOWED:
            raise
        copier.renames = False


def _upload(copier: FileCopier, pair: Pair, result: Original) -> tuple[dict[File, str], list[Problem]]:
    """For each file that is not at its final path, the upload that awaits its rename, or else nothing."""
    source, target = copier.source, copier.target
    in_place = result.name.token in pair.history(pair.source).in_place
    stayed = result.name.token in pair.history(pair.target).in_place
    uploads, problems = {}, []
    older: dict[str, set[str | None]] = {}
    if pair.new_records:
        for old in _recorded(target, pair):
            older.setdefault(old.path, set()).add(old.crc32)
    for file in result.files:
        content = Content(file.size, file.adler32)
        there = location(target, file, in_place=stayed or not copier.renames)
        # An older result may have the same Adler-32.
        if older.get(there, set()) <= {file.crc32} and copier.holds(there, content):
            # It is not replaced either: XRootD would move the file that a link leads to.
            if pair.new_records and may_be_linked(source, target, there):
                problems.append(Problem("linked", target.url(there), "it may be a link to the source's file"))
            continue
        origin = location(source, file, in_place=in_place or not source.stat(file.path))
        uploads[file] = ""
        try:
            if copier.renames:
                uploads[file] = copier.upload(origin, file.path, content)
            elif file.upload:
                copier.put(origin, file.upload, content)
            else:
                copier.put_openly(origin, file.path, content)
        except StorageError as error:
            problems.append(copier.problem(error, origin))
    if not (copier.renames or in_place or stayed):
        mark(target, pair.task, IN_PLACE, result.name.token, "the storage allows no rename")
    return uploads, problems


def _recorded(target: Store, pair: Pair) -> list[File]:
    """What the copy's older records have put there."""
    there, merged = pair.history(pair.target), pair.history(pair.target, pair.source)
    records = (
        (name, read_if_sound(target, there, name)) for name in there.records if name not in pair.new_records
    )
    return [
        file
        for name, record in records
        if record
        for file in record.files
        if not is_among(file.path, merged.gone(name, TAKEN))
    ]


def _read_new_records(source: Store, pair: Pair, result: Original | None) -> dict[str, bytes] | Problem:
    """The records to write, by path. The result comes first, so that checksums judge it meanwhile."""
    history, records = pair.history(pair.source), {}
    for name in sorted(pair.new_records, key=lambda name: not result or name != result.name):
        path = history.path(name)
        if name.token in history.oversized:  # torn, and never read
            if str(name) not in pair.target:
                records[path] = b""
        elif (data := source.read(path)) is None or (
            result and name == result.name and names.digest(data.decode(errors="replace")) != name.token
        ):
            return _bad_record(source.url(path))
        else:
            records[path] = data
    return records


def _write_records(target: Store, records: Mapping[str, bytes]) -> None:
    for path, data in records.items():
        write_entry(target, path, data)


def copy_marker(copier: FileCopier, path: str) -> None:
    """Copy a marker. Its name alone counts, so it is copied even if its reason cannot be read."""
    write_entry(copier.target, path, copier.source.read(path) or b"")


def copy_entry(copier: FileCopier, path: str) -> None:
    if (data := copier.source.read(path)) is None:
        raise StorageError(Fault.TRANSIENT, "read", copier.source.url(path), "it is listed, and not found")
    write_entry(copier.target, path, data)


def write_entry(store: Store, path: str, data: bytes) -> None:
    """A small file of the manifest, whose name is fixed. A part that an earlier try left is replaced."""

    def is_whole(size: int | None) -> bool:
        return size == len(data) and transfer.checksum(store, path, size) == f"{zlib.adler32(data):08x}"

    def attempt() -> None:
        if is_whole(size := store.size(path)):
            return
        if size is not None:
            store.remove(path)
        store.create(path, lambda url: store.backend(path).write(url, data))
        if not is_whole(store.size(path, expected=True)):
            raise StorageError(Fault.CORRUPT, "write", store.url(path))

    store.retrying(attempt)
