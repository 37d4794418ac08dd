"""Tasks with their records read, for the commands that must know every file that the manifest names."""

import posixpath
import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import NamedTuple

from srmflow.manifest.delete_guard import Recorded, irreplaceable
from srmflow.manifest.history import History, list_all, read_record, refuse_newer
from srmflow.manifest.names import RecordName
from srmflow.manifest.record import BadRecord, NewerFormat, Record
from srmflow.planning.access import Progress, silent
from srmflow.planning.tracking import tracked
from srmflow.storage.store import Store
from srmflow.tasks.series import natural
from srmflow.worker.parents import FOLDER

_FROM_PARENT = re.compile(rf"{FOLDER}/[A-Za-z]")


class Staged(NamedTuple):
    """A plain input, as a task found it."""

    path: str
    size: int
    adler32: str


class TaskRecords(NamedTuple):
    """A task's entries, with its records read."""

    history: History
    records: dict[RecordName, Record]
    """`about` could fill the memory, so it has only `staged`, `by_wrap`, `adopted` and `seeds_of`."""
    bad: dict[RecordName, BadRecord]

    @property
    def live(self) -> list[Record]:
        return [self.records[name] for name in self.history.live if name in self.records]


def read_task_records(
    store: Store, histories: Iterable[History], progress: Progress = silent
) -> list[TaskRecords]:
    """Read the tasks' records, and return them in the natural order of the tasks."""
    ordered = sorted(histories, key=lambda history: natural(history.task))
    return tracked(store, lambda history: _read(store, history), ordered, progress)


def refuse_newer_formats(store: Store, recorded_tasks: Iterable[TaskRecords]) -> None:
    """Raise if a newer srmflow has written a record, whose files this one cannot know."""
    for history, _, bad in recorded_tasks:
        refuse_newer(store, history)
        if newer := [error for error in bad.values() if isinstance(error, NewerFormat)]:
            raise newer[0]


def recorded_at(recorded_tasks: Iterable[TaskRecords]) -> dict[str, list[Recorded]]:
    """For each final path, every file that a record names there, be it live or retired."""
    found: dict[str, list[Recorded]] = {}
    for stored in recorded_tasks:
        for record in stored.records.values():
            for file in record.files:
                found.setdefault(file.path, []).append(Recorded(file, irreplaceable(record)))
    return found


class Retired(NamedTuple):
    """The results that `redo` has retired, by their final paths."""

    files: dict[str, list[Recorded]]
    standing: dict[str, History]
    """Those paths that no other record names, so that the retired file may still be there."""


def retired_results(recorded_tasks: Iterable[TaskRecords]) -> Retired:
    """What `redo` has retired. Not what an audit has: its sound files may be all that is left of a result."""
    found, others = Retired({}, {}), set[str]()
    for history, records, bad in recorded_tasks:
        is_unclear = not bad.keys().isdisjoint(history.unretired)
        for name, record in records.items():
            if name.token in history.retired - history.condemned and not is_unclear:
                for file in record.files:
                    found.files.setdefault(file.path, []).append(Recorded(file, irreplaceable(record)))
                    found.standing[file.path] = history
            elif name in history.unretired or name == history.latest:
                others.update(record.sizes)
    return found._replace(standing={path: one for path, one in found.standing.items() if path not in others})


def sizes_beside(store: Store, paths: Iterable[str]) -> dict[str, int]:
    """The sizes of the files at these paths and of their neighbours, with one listing for each folder."""
    folders: dict[str, list[str]] = {}
    for path in paths:
        folders.setdefault(posixpath.dirname(path), []).append(path)
    found = store.map(lambda item: store.sizes_in(*item), folders.items())
    return {path: size for sizes in found for path, size in sizes.items()}


def sizes_of(store: Store, paths: Collection[str]) -> dict[str, int]:
    sizes = sizes_beside(store, paths)
    return {path: sizes[path] for path in paths if path in sizes}


def changed_since(store: Store, recorded_tasks: Iterable[TaskRecords]) -> list[TaskRecords]:
    """The tasks that have new entries, as they are now."""
    return read_task_records(store, set(list_all(store)) - {stored.history for stored in recorded_tasks})


def _read(store: Store, history: History) -> TaskRecords:
    stored = TaskRecords(history, {}, {})
    for name in history.records:
        try:
            record = read_record(store, history, name)
            about = {
                "staged": _staged(record),
                "by_wrap": "values" not in record.about,
                **{key: record.about.get(key) for key in ("adopted", "seeds_of")},
            }
            stored.records[name] = replace(record, about=about)
        except BadRecord as error:
            stored.bad[name] = error
    return stored


def _staged(record: Record) -> list[Staged]:
    """A record's plain inputs. The outputs of parents and upstream campaigns have records of their own."""
    upstream = any(member.keys() == {"task", "name"} for member in record.about.get("members", ()))
    return [
        Staged(one.get("path", one["url"]), one["size"], one["adler32"])
        for one in record.about.get("inputs", ())
        if not (one["name"].startswith(f"{FOLDER}/") if upstream else _FROM_PARENT.match(one["name"]))
    ]
