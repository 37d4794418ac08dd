"""The fingerprint of inputs as format 1 had it, so that none of its results turns stale or unfinished."""

from __future__ import annotations

import json
from collections.abc import Iterable

from srmflow.manifest import names
from srmflow.storage.backend import FOLDER
from srmflow.storage.store import Store
from srmflow.tasks.series import Task
from srmflow.tasks.workflow import Workflow


class OldBasis:
    """A shared input counts by size and time. Mirrors, and an event's own inputs, count by address."""

    def __init__(self, store: Store, workflow: Workflow) -> None:
        self._store = store
        self._workflow = workflow
        self._times: dict[str, object] = {}
        self._of_series: dict[str, str] = {}

    def of(self, task: Task, parents: Iterable[str]) -> str:
        """`parents` are the tokens of the parents' records."""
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
        if source not in self._times:
            entry = self._times[source] = self._store.stat(source)
            if entry and entry.size == FOLDER:
                files = self._store.walk(source).items()
                self._times[source] = sorted(file for file in files if names.MARK not in file[0])
        return self._times[source]
