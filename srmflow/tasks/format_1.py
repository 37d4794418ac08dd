"""The fingerprint of inputs as format 1 had it, so that none of its results turns stale or unfinished."""

from __future__ import annotations

import json
from collections.abc import Iterable
from functools import cached_property, partial

from srmflow.manifest import names
from srmflow.manifest.listing import list_folder
from srmflow.storage import urls
from srmflow.storage.backend import FOLDER
from srmflow.storage.store import Store
from srmflow.tasks.series import Task
from srmflow.tasks.spec import Input
from srmflow.tasks.stamps import Stamps
from srmflow.tasks.workflow import Workflow

TIMES = f"{names.ROOT}/_times"
"""A copy gives its inputs new times, so it has notes that say: these bytes at this path had that time."""


class OldBasis:
    """Works out format 1's basis. A shared input counts by size and time, and others by address."""

    def __init__(self, store: Store, workflow: Workflow) -> None:
        self._store = store
        self._workflow = workflow
        self._times: dict[str, object] = {}
        self._of_series: dict[str, str] = {}
        self._stamps = Stamps(store, workflow)

    def of(self, task: Task, parents: Iterable[str]) -> str:
        """The task's basis. `parents` are the tokens of the parents' records."""
        if (shared := self._of_series.get(task.series.prefix)) is None:
            shared = self._of_series[task.series.prefix] = self._shared(task)
        if members := self._workflow.listed(task):
            shared += json.dumps(members, sort_keys=True)
        return names.digest(shared + " ".join(parents))

    def _shared(self, task: Task) -> str:
        stamps: list[object] = []
        for declared, item in zip(task.group.inputs, self._workflow.inputs(task)):
            by_time = self._workflow.is_shared(task.series, declared) and len(item.sources) == 1
            stamps.append([declared.name, self._time(item.sources[0]) if by_time else declared.sources[0]])
        return json.dumps(stamps)

    def _time(self, source: str) -> object:
        if source not in self._times and (note := self._note(source)) is not None:
            self._times[source] = json.loads(note)
        if source not in self._times:
            entry = self._times[source] = self._store.stat(source)
            if entry and entry.size == FOLDER:
                files = self._store.walk(source).items()
                self._times[source] = sorted(file for file in files if names.MARK not in file[0])
        return self._times[source]

    @cached_property
    def _notes(self) -> list[str]:
        """The names in `TIMES`, newest first. They are `KEY~DIGEST~TOKEN`."""
        notes = list_folder(self._store.wary(), TIMES)
        return sorted(notes, key=lambda name: name.rpartition("~")[2], reverse=True)

    def _key(self, source: str) -> str:
        return names.digest(f"{source} {self._stamps.content(Input('', (source,)))}")

    def _note(self, source: str) -> str | None:
        if urls.is_absolute(source):
            return None
        for name in self._notes:
            if name.startswith(f"{self._key(source)}~"):
                text = (self._store.read(f"{TIMES}/{name}") or b"").decode(errors="replace")
                if name.split("~")[1] == names.digest(text):
                    return text
        return None

    def carry_over(self, copy: Store) -> None:
        """Leave notes on a copy, which holds the inputs already."""
        for series in self._workflow.series:
            if len(series):
                self._shared(next(iter(series)))
        there = OldBasis(copy, self._workflow)
        for source, time in self._times.items():
            if time and not urls.is_absolute(source) and there._note(source) != (text := json.dumps(time)):
                head = f"{TIMES}/{self._key(source)}~{names.digest(text)}~"
                copy.write(partial(_named, copy, head), text.encode())


def _named(store: Store, head: str) -> str:
    return head + store.clock.token()
