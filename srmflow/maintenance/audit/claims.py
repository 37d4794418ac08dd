"""Findings that only the whole manifest shows: duplicates, orphans and unrecorded files."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from srmflow.maintenance.recorded import TaskRecords
from srmflow.manifest import names
from srmflow.storage.store import Store
from srmflow.tasks.series import group_of


class Finding(NamedTuple):
    task: str | None
    """None for an unrecorded file, when there is no campaign to say whose it is."""
    kind: str
    """lost, size, checksum, bad-record, unrecorded, orphan, duplicate or input"""
    url: str
    detail: str = ""


def duplicates(store: Store, recorded_tasks: Iterable[TaskRecords]) -> Iterator[Finding]:
    """Two tasks that claim one path, or one seed. Seeds are compared within a step, or a variation."""
    owners: dict[object, str] = {}
    for stored in recorded_tasks:
        task, history = stored.history.task, stored.history
        claims: dict[object, tuple[str, str]] = {}
        for name in filter(stored.records.__contains__, history.live):
            record = stored.records[name]
            claims |= {file.path: (file.path, "this path") for file in history.kept(name, record)}
            if record.seed is not None:
                among = task.rpartition("/")[0] if record.about.get("seeds_of") else group_of(task)
                claims[among, record.seed] = (history.path(name), f"the seed {record.seed}")
        for claim, (path, what) in claims.items():
            if (owner := owners.setdefault(claim, task)) != task:
                yield Finding(task, "duplicate", store.url(path), f"{owner} also claims {what}")


def orphans(store: Store, recorded_tasks: Iterable[TaskRecords], tasks: Collection[str]) -> Iterator[Finding]:
    for history, _, _ in recorded_tasks:
        if history.live and history.task not in tasks:
            url = store.url(history.path(history.live[0]))
            yield Finding(history.task, "orphan", url, "the campaign has no such task")


def unrecorded(
    store: Store, recorded_tasks: Sequence[TaskRecords], owners: Mapping[str, str | None]
) -> Iterator[Finding]:
    """The files at final paths, given in `owners`, that no record names, not even a retired one."""
    recorded = recorded_paths(recorded_tasks)
    unreadable = {stored.history.task for stored in recorded_tasks if stored.bad or stored.history.newer}
    for path, task in owners.items():
        if path not in recorded and task not in unreadable:
            yield Finding(task, "unrecorded", store.url(path), "no record names this file")


def recorded_paths(recorded_tasks: Iterable[TaskRecords]) -> set[str]:
    return {
        file.path for stored in recorded_tasks for record in stored.records.values() for file in record.files
    }


def lookalikes(paths: Iterable[str], recorded: Iterable[str]) -> list[str]:
    """The paths that differ from a recorded one only in their numbers, and so look like final paths."""
    shapes = set(map(_shape, recorded))
    return [path for path in paths if _shape(path) in shapes and names.MARK not in path]


def _shape(path: str) -> str:
    return re.sub(r"\d+", "0", path)
