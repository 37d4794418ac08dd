"""Acceptances: the user's word, on the storage, that a change does not affect some events.

Each `accept` writes one file, which is never changed. It names the changes by their fingerprints before and
after, so it lapses with the next edit. It plays no part in whether a task is done.
"""

from __future__ import annotations

import json
from bisect import bisect_right
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, NamedTuple

from srmflow.manifest import names
from srmflow.manifest.listing import list_folder
from srmflow.manifest.names import RecordName
from srmflow.manifest.record import BadRecord, NewerFormat, parse_json
from srmflow.storage.store import Store
from srmflow.tasks.series import Task

FOLDER = f"{names.ROOT}/_accepted"

CODE = "code"
"""The kinds of `Change`, down to `UPSTREAM`."""
INPUTS = "inputs"
BASIS = "basis"
"""The event's parents, its entries of a list, or its sample's values."""
PARENTS = "parents"
"""A step before the event is to run again. `now` stands for that step's code and inputs."""
RECORD = "record"
"""An output was renamed or added, or an input that only this task reads was replaced."""
UPSTREAM = "upstream"
"""What it read of another campaign is stale or unfinished there, and only there can that be settled."""


class Change(NamedTuple):
    """One way in which an event's record differs from what the campaign asks for today."""

    kind: str
    was: str
    now: str


class Acceptance(NamedTuple):
    reason: str
    time: int


_Spans = list[list[int]]
"""The first and last numbers of runs of events, in order."""
_Key = tuple[Change, int, str]
"""A change, the count of records before the accepted one, and a series. So a redo ends an acceptance."""


class Acceptances:
    """The acceptances on one storage, which is asked only when the first change is looked up."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def of(self, task: Task, name: RecordName, change: Change) -> Acceptance | None:
        for spans, acceptance in self._index.get((change, name.forerunners, task.series.prefix), ()):
            at = bisect_right(spans, [task.number + 1])
            if at and task.number <= spans[at - 1][1]:
                return acceptance
        return None

    @cached_property
    def _index(self) -> dict[_Key, list[tuple[_Spans, Acceptance]]]:
        index: dict[_Key, list[tuple[_Spans, Acceptance]]] = {}
        for entries in self._store.map(self._read, stored_files(self._store)):
            for key, spans, acceptance in entries:
                index.setdefault(key, []).append((spans, acceptance))
        return index

    def _read(self, path: str) -> list[tuple[_Key, _Spans, Acceptance]]:
        """The entries of one file. A damaged file accepts nothing, so its events are stale again."""
        data = self._store.read(path) or b""
        if names.digest(data.decode(errors="replace")) != path.split("~")[-2]:
            return []
        try:
            fields = parse_json(data, self._store.url(path))
            acceptance = Acceptance(str(fields["reason"]), int(fields["time"]))
            return [
                ((_change(one), int(one["redone"]), prefix), [[int(a), int(b)] for a, b in spans], acceptance)
                for one in fields["changes"]
                for prefix, spans in one["tasks"].items()
            ]
        except NewerFormat:
            raise
        except (BadRecord, AttributeError, KeyError, TypeError, ValueError):
            return []


def _change(fields: Mapping[str, Any]) -> Change:
    return Change(*(str(fields[name]) for name in Change._fields))


def stored_files(store: Store) -> list[str]:
    """The paths of the whole acceptances, newest first. They are named `LENGTH~DIGEST~TOKEN`."""
    listed = list_folder(store.wary(), FOLDER).items()
    whole = [name for name, size in listed if name.startswith(f"{size}~") and name.count("~") == 2]
    return [f"{FOLDER}/{name}" for name in sorted(whole, key=lambda name: name.split("~")[2], reverse=True)]


def write_acceptance(store: Store, accepted: Iterable[tuple[Task, RecordName, Change]], reason: str) -> None:
    numbers: dict[tuple[Change, int], dict[str, list[int]]] = {}
    for task, name, change in accepted:
        by_series = numbers.setdefault((change, name.forerunners), {})
        by_series.setdefault(task.series.prefix, []).append(task.number)
    changes = [
        {**change._asdict(), "redone": redone, "tasks": {key: spans_of(one) for key, one in tasks.items()}}
        for (change, redone), tasks in numbers.items()
    ]
    fields = {"format": names.FORMAT, "reason": reason, "time": int(store.clock.now()), "changes": changes}
    text = json.dumps(fields)
    head = f"{FOLDER}/{len(text)}~{names.digest(text)}~"
    store.write(lambda: head + store.clock.token(), text.encode())


def spans_of(numbers: Iterable[int]) -> list[list[int]]:
    """The first and the last of each run of consecutive numbers."""
    spans: list[list[int]] = []
    for number in sorted(set(numbers)):
        if spans and spans[-1][1] == number - 1:
            spans[-1][1] = number
        else:
            spans.append([number, number])
    return spans
