"""The fingerprint of a task's inputs, worked out alike by the planner and the worker."""

from __future__ import annotations

import json
from collections.abc import Iterable

from srmflow.manifest import names
from srmflow.storage.backend import FOLDER
from srmflow.storage.store import Store
from srmflow.tasks.series import Task
from srmflow.tasks.spec import Input
from srmflow.tasks.workflow import Workflow, placeholders


class Fingerprints:
    """Shared inputs count by size and time. An event's own count by address, or a plan would ask for each."""

    def __init__(self, store: Store, workflow: Workflow) -> None:
        self._store = store
        self._workflow = workflow
        self._stamps: dict[Input, object] = {}
        self._of_series: dict[str, tuple[str, bool]] = {}

    def of(self, task: Task, parents: Iterable[str] = ()) -> str:
        """`parents` are the tokens of the parents' records."""
        if (known := self._of_series.get(task.series.prefix)) is None:
            known = self._of_series[task.series.prefix] = self._shared(task)
        shared, listed = known
        if listed:
            shared += json.dumps(self._workflow.members(task.number), sort_keys=True)
        return names.digest(shared + " ".join(parents))

    def _shared(self, task: Task) -> tuple[str, bool]:
        stamps: list[object] = []
        for declared, item in zip(task.group.inputs, self._workflow.inputs(task)):
            own = placeholders("".join(declared.sources)) - set(task.series.values)
            # Mirrors differ in their times, and one may be down without stopping a plan.
            by_address = own or len(item.sources) > 1
            stamps.append([declared.name, declared.sources[0] if by_address else self._stamp(item)])
        return json.dumps(stamps), self._workflow.spec.source != "count" and not task.group.after

    def _stamp(self, item: Input) -> object:
        if item not in self._stamps:
            source = item.sources[0]
            entry = self._stamps[item] = self._store.stat(source)
            if entry and entry.size == FOLDER:
                files = self._store.walk(source).items()
                self._stamps[item] = sorted(file for file in files if names.MARK not in file[0])
        return self._stamps[item]
