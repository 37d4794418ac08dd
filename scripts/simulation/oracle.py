"""Knows what each execution wrote, and holds every change and every claim against the promises."""

import json
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from simulation.disk import ROOT, Disk, url_of
from simulation.scheduler import Scheduler
from simulation.site import MANIFEST, TASK
from srmflow.manifest import etags, names
from srmflow.manifest.done import Expectation, State, location, verdict_of
from srmflow.manifest.history import History, list_history, read_record
from srmflow.manifest.layout import Target
from srmflow.manifest.names import RecordName
from srmflow.manifest.record import BadRecord
from srmflow.storage.store import Store

Execution = Mapping[str, bytes]
"""Final paths, and the bytes that one run of the payload wrote for them."""


@lru_cache(maxsize=64)
def _files_of(record: bytes) -> Any:
    return json.loads(record)["files"]


class Broken(AssertionError):
    def __init__(self, promise: int, what: str) -> None:
        super().__init__(f"promise {promise} is broken: {what}")
        self.promise = promise


class Judge:
    promises: Collection[int] = (1, 2, 3, 4)

    def require(self, kept: object, promise: int, what: str) -> None:
        if not kept and promise in self.promises:
            raise Broken(promise, what)


class Moment(NamedTuple):
    state: State
    """What the done rule says to a reader who takes no time."""
    name: RecordName | None
    finishable: bool
    """Done, or committed with no rival and only the renames to come."""
    held: frozenset[tuple[str, bytes]]
    """What really stands at each final path or, where there is no rename, beside it."""


class Oracle(Judge):
    def __init__(
        self, disk: Disk, reader: Store, scheduler: Scheduler, targets: Sequence[Target], in_place: bool
    ) -> None:
        self._disk = disk
        self._reader = reader
        self._scheduler = scheduler
        self._targets = targets
        self._prefixes = tuple(url_of(target.path) for target in targets)
        self._in_place = in_place
        self._history = History(TASK)
        self._old = dict(disk.files)
        self.executions: dict[int, Execution] = {}
        self.codes: dict[int, str] = {}
        """That of each execution of this schedule."""
        self.strays_allowed = False
        """A folder's listing was cut short, and may have kept an old file from being set aside."""
        self.moments: list[Moment] = []

    def changed(self, operation: str, url: str, destroyed: bytes | None) -> None:
        process = self._scheduler.current
        if operation == "rename":
            self.require(destroyed is None, 3, f"{process.name} renamed a file onto {url}")
        elif operation in ("put", "set aside"):  # on an object store, attempts may replace each other's files
            is_old = destroyed is not None and destroyed == self._old.get(url)
            is_kept = not is_old or destroyed in self._disk.files.values()
            self.require(is_kept, 3, f"{process.name} destroyed the old file {url}")
        elif operation == "remove" and url not in process.created:
            allowed = process.role == "clean" and f"{names.MARK}upload-" in url
            self.require(allowed, 3, f"{process.name} deleted {url}")
            spare = url in self._old or any(moment.state is State.DONE for moment in self.moments)
            self.require(spare, 4, f"{process.name} deleted {url}, which a live attempt may need")
        if operation == "write" and not url.startswith(MANIFEST):
            self.require(names.MARK in url, 3, f"{process.name} wrote to {url}")
            return  # no record names this file yet
        before, after = self.moments[-1], self.observe(listed=not url.startswith(MANIFEST))
        if before.finishable and not after.finishable and operation != "show" and not self._disk.hidden:
            harmless = process.role in ("repair", "plan") or (process.role == "clean" and url in self._old)
            # A `redo` that it has not seen may have retired the rival for which it gives up its own files.
            seen = process.listed.get(url_of(names.locate(TASK)[0]), ())
            markers = (one.rpartition("/")[2] for one in self._disk.files if "~retired~" in one)
            overtaken = url in process.created and any(marker not in seen for marker in markers)
            lost = before.state is State.DONE and operation == "remove" and not overtaken
            self.require(not harmless and not lost, 4, f"{process.name} spoiled a good result at {url}")

    def observe(self, *, listed: bool = False) -> Moment:
        """With `listed`, the manifest is as it was at the last moment."""
        history = self._history = self._history if listed else list_history(self._reader, TASK)
        state, name, *_ = verdict_of(self._reader, history, Expectation(self._targets))
        finals = {
            url[len(ROOT) + 1 :]: data
            for url, data in self._disk.files.items()
            if url.startswith(self._prefixes) and names.MARK not in url
        }
        if state is State.DONE and name:
            self._check_done(history, name, finals)
        held = {*finals.items(), *(self._uploads() if self._in_place else ())}
        finishable = state is State.DONE or (state is State.UNPLACED and name == history.unrivalled)
        self.moments.append(Moment(state, name, finishable, frozenset(held)))
        return self.moments[-1]

    def _check_done(self, history: History, name: RecordName, finals: Execution) -> None:
        try:
            record = read_record(self._reader, history, name)
        except BadRecord:
            if not etags.were_uploaded_directly(history):
                raise
            # The server let a spoiled record in, and a rival's late upload of the same bytes completed it.
            self.require(finals in self.executions.values(), 1, f"done, but the storage holds {finals}")
            return
        wrote = self.executions[record.about["attempt"]]
        made_by = self.codes.get(record.about["attempt"], record.code)
        self.require(
            made_by == record.code, 1, f"a result of the {made_by} code is recorded as {record.code}"
        )
        found = {
            file.path: self._disk.files.get(
                url_of(location(self._reader, file, in_place=name.token in history.in_place))
            )
            for file in record.files
        }
        if name.token not in history.in_place and not self.strays_allowed:
            # A stray that nobody can see yet is judged when it shows.
            hidden = self._disk.hidden
            found.update({path: data for path, data in finals.items() if url_of(path) not in hidden})
        if found != wrote:
            self.require(False, 1, f"done by the execution that wrote {wrote}, but the storage holds {found}")

    def _uploads(self) -> list[tuple[str, bytes]]:
        """Those that a whole record names."""
        files = self._disk.files
        records = [data for url, data in files.items() if url.startswith(MANIFEST) and data.endswith(b"}\n")]
        named = [file for data in records for file in _files_of(data)]
        return [(file["path"], files[url]) for file in named if (url := url_of(file["upload"])) in files]

    @property
    def now(self) -> int:
        return len(self.moments) - 1

    def is_done(self) -> bool:
        return self.moments[-1].state is State.DONE

    def claims_done(self, since: int) -> None:
        """A reader takes time, so each file of one execution must have been there while it looked."""
        held = frozenset().union(*(moment.held for moment in self.moments[since:]))
        whole = any(held.issuperset(execution.items()) for execution in self.executions.values())
        self.require(whole, 1, f"{self._scheduler.current.name} called the task done")

    def claims_unfinished(self, since: int) -> None:
        name = self._scheduler.current.name
        self.require(self._steady(since, State.DONE) is None, 2, f"{name} called a finished task unfinished")

    def computes(self, since: int, expect: Expectation) -> None:
        name = self._steady(since, State.DONE, State.UNPLACED)
        accepted = name and (expect.is_current is None or expect.is_current(name))
        needless = accepted and all(moment.finishable for moment in self.moments[since:])
        self.require(not needless, 4, f"{self._scheduler.current.name} computed a result that was there")

    def _steady(self, since: int, *states: State) -> RecordName | None:
        """The record that has been in these states all along, if any."""
        found = {moment.name if moment.state in states else None for moment in self.moments[since:]}
        return found.pop() if len(found) == 1 else None
