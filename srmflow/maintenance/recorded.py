"""Tasks with their records read, for the commands that must know every file that the manifest names."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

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
    """Of `about`, which would fill the memory in a large campaign, they keep only the `staged` inputs."""
    bad: dict[RecordName, BadRecord]

    @property
    def live(self) -> list[Record]:
        return [self.records[name] for name in self.history.live if name in self.records]

    def refuse_newer(self, store: Store) -> None:
        refuse_newer(store, self.history)
        for error in self.bad.values():
            if isinstance(error, NewerFormat):
                raise error


def read_task_records(
    store: Store, histories: Iterable[History], progress: Progress = silent
) -> list[TaskRecords]:
    """In the natural order of their tasks."""
    ordered = sorted(histories, key=lambda history: natural(history.task))
    return tracked(store, lambda history: _read(store, history), ordered, progress)


def changed_since(store: Store, recorded_tasks: Iterable[TaskRecords]) -> list[TaskRecords]:
    """The tasks that have new entries, as they are now."""
    return read_task_records(store, set(list_all(store)) - {stored.history for stored in recorded_tasks})


def _read(store: Store, history: History) -> TaskRecords:
    stored = TaskRecords(history, {}, {})
    for name in history.records:
        try:
            record = read_record(store, history, name)
            stored.records[name] = replace(record, about={"staged": _staged(record)})
        except BadRecord as error:
            stored.bad[name] = error
    return stored


def _staged(record: Record) -> list[Staged]:
    """Not the outputs of parents and of upstream campaigns, which have records of their own."""
    upstream = any(member.keys() == {"task", "name"} for member in record.about.get("members", ()))
    return [
        Staged(one.get("path", one["url"]), one["size"], one["adler32"])
        for one in record.about.get("inputs", ())
        if not (one["name"].startswith(f"{FOLDER}/") if upstream else _FROM_PARENT.match(one["name"]))
    ]
