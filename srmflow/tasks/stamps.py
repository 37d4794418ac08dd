"""Tells a task's declared inputs by their content, alike for the planner and the worker."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Callable

from srmflow.manifest import names
from srmflow.manifest.history import History, read_record
from srmflow.manifest.names import RecordName
from srmflow.manifest.record import Stamp, fingerprint_of
from srmflow.storage import transfer, urls
from srmflow.storage.backend import FOLDER
from srmflow.storage.faults import Fault, StorageError
from srmflow.storage.folder_inputs import walk_input
from srmflow.storage.store import Store
from srmflow.tasks.series import Task
from srmflow.tasks.spec import Input
from srmflow.tasks.workflow import Workflow

SMALL = 1 << 20
"""Files up to this size are read, since Adler-32 cannot tell a card that says 121 from one that says 202."""
FEW = 100
"""In a folder of more files than this, none is read."""


class Stamps:
    """Fingerprints inputs. Shared ones count by content, an event's own by address, to spare a call each."""

    def __init__(self, store: Store, workflow: Workflow) -> None:
        self._store = store
        self._workflow = workflow
        self._contents: dict[tuple[str, ...], str | None] = {}
        self._agreed: dict[tuple[str, str], bool] = {}

    def of(self, task: Task) -> tuple[Stamp, ...]:
        return tuple(
            Stamp(declared.name, item.sources[0], self.content(item))
            if self._workflow.is_shared(task.series, declared)
            else Stamp(declared.name, declared.sources[0], None)
            for declared, item in zip(task.group.inputs, self._workflow.inputs(task))
        )

    def match(self, task: Task, name: RecordName) -> bool:
        """Whether a record was made from the inputs that the task has now."""
        if (agreed := self._agreed.get((task.series.prefix, name.inputs))) is None:
            agreed = self._agreed[task.series.prefix, name.inputs] = self._match(task, name)
        return agreed

    def _match(self, task: Task, name: RecordName) -> bool:
        """Compare a record's inputs with today's. One that is gone or on tape counts by its address."""
        stamps = self.of(task)
        if (same := fingerprint_of(stamps) == name.inputs) or None not in self._contents.values():
            return same
        then = {stamp[:2]: stamp for stamp in read_record(self._store, History(task.id), name).stamps}
        return (
            fingerprint_of([one if one.content else then.get(one[:2], one) for one in stamps]) == name.inputs
        )

    def learn(self, task: Task, folder: Path, staged: Mapping[tuple[str, str], transfer.Content]) -> None:
        """Go by the copies in `folder` from now on. `staged` has each by its name there and its source."""
        for declared, item in zip(task.group.inputs, self._workflow.inputs(task)):
            if self._workflow.is_shared(task.series, declared):
                self._contents[item.sources] = self._of_copies(item, folder, staged)
        self._agreed.clear()

    def _of_copies(
        self, item: Input, folder: Path, staged: Mapping[tuple[str, str], transfer.Content]
    ) -> str:
        files = {
            rest: content
            for (name, path), content in staged.items()
            for rest in [name.removeprefix(item.name)]
            if name.startswith(item.name) and any(path == Store.below(one, rest) for one in item.sources)
        }
        return self._digest(
            {rest: content.size for rest, content in files.items()},
            lambda rest: (folder / (item.name + rest)).read_bytes(),
            lambda rest: files[rest].adler32,
        )

    def content(self, item: Input) -> str | None:
        """The digest of an input's content, or None if no source can show it now."""
        if item.sources not in self._contents:
            found = (self._at(source, mirrored=len(item.sources) > 1) for source in item.sources)
            self._contents[item.sources] = next(filter(None, found), None)
        return self._contents[item.sources]

    def _at(self, source: str, *, mirrored: bool) -> str | None:
        """The digest at one source. None if a mirror is down, or a description names another host."""
        if self._workflow.spec.described and urls.is_absolute(source):
            return None
        store = self._store.waiting(replace(self._store.patience, seconds=0)) if mirrored else self._store
        try:
            if (size := store.size(source)) is None:
                return None
            sizes = {"": size}
            if size == FOLDER:
                sizes = {
                    path: one.size
                    for path, one in walk_input(store, source).items()
                    if names.MARK not in path
                }
            return self._digest(
                sizes,
                lambda rest: store.read(store.below(source, rest)) or b"",
                lambda rest: transfer.checksum(store, store.below(source, rest), sizes[rest]),
            )
        except StorageError as error:
            if mirrored or error.fault in (Fault.OFFLINE, Fault.ABSENT, Fault.PARTIAL):
                return None
            raise

    def _digest(
        self, sizes: Mapping[str, int], read: Callable[[str], bytes], adler32: Callable[[str], str]
    ) -> str:
        def describe(rest: str) -> tuple[str, int, str]:
            small = sizes[rest] <= SMALL and len(sizes) <= FEW
            return rest, sizes[rest], hashlib.sha256(read(rest)).hexdigest() if small else adler32(rest)

        return names.digest(json.dumps(self._store.map(describe, sorted(sizes))))
