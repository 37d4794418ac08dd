"""The fence and the clear, which leave a task's final paths to the one record that is written next."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

from srmflow.errors import UsageError
from srmflow.manifest import names
from srmflow.manifest.done import Seen, look
from srmflow.manifest.history import RETIRED, History, read_if_sound
from srmflow.manifest.layout import Target
from srmflow.manifest.markers import mark
from srmflow.manifest.names import RecordName
from srmflow.manifest.record import File, Record
from srmflow.storage.backend import FOLDER
from srmflow.storage.store import SECOND_LOOKS, Store


def fence(store: Store, history: History, ours: Collection[File]) -> None:
    """Take away the listed records' uploads, so that no slow attempt can rename them after the clear."""

    def take_away(file: File) -> None:
        if file.upload and file not in ours and store.stat(file.upload):
            _set_aside(store, file.upload, file.path)

    records = [_read_or_retire(store, history, name) for name in history.records]
    store.map(take_away, [file for record in records if record for file in record.files])


def _read_or_retire(store: Store, history: History, name: RecordName) -> Record | None:
    """Read a record, or retire it if it is torn. Either its writer sees the marker, or we see it whole."""
    if (record := read_if_sound(store, history, name)) or name.token in history.retired:
        return record
    mark(store, history.task, RETIRED, name.token, "torn")
    return read_if_sound(store, history, name)


def in_the_way(store: Store, targets: Sequence[Target], files: Iterable[File]) -> list[str]:
    """What stands at the targets. A folder's listing may be cut short, so `files` are asked for by name."""
    seen = look(store, targets)
    refuse_folders(store, seen)
    asked = {target.path for target in targets}
    rest = [file.path for file in files if file.path not in asked and file.path not in seen]
    return [*seen, *(path for path, entry in zip(rest, store.map(store.stat, rest)) if entry)]


def refuse_folders(store: Store, seen: Seen) -> None:
    """Refuse a folder at a file's path. That is a slip, and it may hold a whole campaign's results."""
    for path, size in seen.items():
        if size == FOLDER:
            raise UsageError(
                f"{store.url(path)} is a folder, and an output would take its name",
                "Give the output the path of a file, or move the folder away.",
            )


def after_fence(store: Store, targets: Sequence[Target], files: Iterable[File]) -> list[str]:
    """Like `in_the_way`, but a file that was renamed just before the fence may show late."""
    if not any(target.path.endswith("/") for target in targets):
        seen = look(store, targets)
        if len(seen) == len(targets):
            return list(seen)
    store.clock.sleep(sum(SECOND_LOOKS))
    return in_the_way(store, targets, files)


def clear(store: Store, paths: Iterable[str]) -> None:
    """Empty the final paths, so that whatever stands there once the record exists is the record's own."""
    store.map(lambda path: _set_aside(store, path, path), paths)


def _set_aside(store: Store, path: str, final: str) -> None:
    store.move(path, lambda: names.beside(final, "aside", store.clock.token()))
