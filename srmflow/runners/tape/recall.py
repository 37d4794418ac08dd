"""Brings the inputs of a plan's tasks from tape to disk, before their jobs start."""

import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from srmflow.runners import journal
from srmflow.runners.atomic_write import atomic_write
from srmflow.runners.policy import breaker
from srmflow.storage.backend import Recall
from srmflow.storage.faults import StorageError
from srmflow.storage.store import Store
from srmflow.storage.urls import by_server
from srmflow.worker.result import Result

WAITING = "tape-waiting"
"""In a plan's folder: task ids, one a line. It is rewritten at every poll."""

_FILES_A_REQUEST = 1000
_REQUESTS = 2
"""For one file. A server that restarts forgets the first."""
_LONGEST_PAUSE = 300
_ABANDONED = 6 * _LONGEST_PAUSE


class RecallState(NamedTuple):
    waiting: set[str]
    failed: set[str]
    """Journalled already. All other tasks may start."""

    def gate(self, tasks: Sequence[str]) -> Literal["open", "waiting", "failed"]:
        """Of one job. A bundle runs for the sake of those of its tasks that can."""
        if not self.waiting.isdisjoint(tasks):
            return "waiting"
        return "failed" if self.failed.issuperset(tasks) else "open"


def waiting(plan_folder: Path) -> set[str]:
    """The tasks that wait for tape."""
    with suppress(FileNotFoundError):
        if time.time() - (plan_folder / WAITING).stat().st_mtime < _ABANDONED:
            return set((plan_folder / WAITING).read_text().split())
    return set()


def note_waiting(plan_folder: Path, tasks: Collection[str]) -> None:
    atomic_write(plan_folder / WAITING, "".join(f"{task}\n" for task in tasks))


def recall(
    store: Store, folder: Path, cold: Mapping[str, Sequence[str]], max_idle: Callable[[str], float]
) -> Iterator[RecallState]:
    """Yields after each poll. `cold` has each task's URLs, and `max_idle` gives its limit."""
    requests, began = _Requests(store, [url for urls in cold.values() for url in urls]), time.time()
    now = RecallState(set(cold), set())
    try:
        while now.waiting and not breaker.stopped(folder):
            requests.advance()
            waited = time.time() - began
            left = {task for task in now.waiting if any(url not in requests.online for url in cold[task])}
            trouble = {task: requests.trouble(cold[task], waited, max_idle(task)) for task in left}
            failed = [_failure(task, message, began) for task, message in trouble.items() if message]
            if failed:
                journal.append(folder, failed)
            now = RecallState(
                {task for task in left if not trouble[task]}, now.failed | {one.task for one in failed}
            )
            note_waiting(folder, now.waiting)
            yield now
            if now.waiting:
                store.clock.sleep(min(1 + waited / 10, _LONGEST_PAUSE))
    finally:
        (folder / WAITING).unlink(missing_ok=True)


def _failure(task: str, message: str, began: float) -> Result:
    return Result(task, status="failed", cause="tape", message=message, started=began, ended=time.time())


def _batches(urls: Sequence[str]) -> Iterator[list[str]]:
    for some in by_server(urls):
        yield from (some[start : start + _FILES_A_REQUEST] for start in range(0, len(some), _FILES_A_REQUEST))


class _Requests:
    """The bulk requests for some files. A server that does not answer is asked again at the next poll."""

    def __init__(self, store: Store, urls: Sequence[str]) -> None:
        self.online: set[str] = set()
        self._store = store
        self._unasked = list(dict.fromkeys(urls))
        self._pending: list[tuple[str, list[str]]] = []
        self._failures = dict.fromkeys(urls, 0)
        self._silence = ""

    def advance(self) -> None:
        backend, self._silence = self._store.backend, ""
        polled, self._pending = self._pending, []
        for token, urls in polled:
            try:
                self._note(token, urls, backend(urls[0]).poll(urls, token))
            except StorageError as error:
                self._pending.append((token, urls))
                self._silence = error.message
        unasked, self._unasked = self._unasked, []
        for urls in _batches(unasked):
            try:
                token, states = backend(urls[0]).recall(urls)
                self._note(token, urls, states)
            except StorageError as error:
                self._unasked += urls
                self._silence = error.message

    def trouble(self, urls: Sequence[str], waited: float, limit: float) -> str:
        """Why a task should wait no longer for these files, or nothing."""
        if lost := [url for url in urls if self._failures[url] >= _REQUESTS]:
            return f"the storage could not recall {lost[0]} from tape"
        if waited <= limit:
            return ""
        late = next(url for url in urls if url not in self.online)
        return f"{late} was still on tape after max_idle ({limit:g} s). {self._silence}".removesuffix(". ")

    def _note(self, token: str, urls: Sequence[str], states: Sequence[Recall]) -> None:
        queued = []
        for url, state in zip(urls, states, strict=True):
            if state is Recall.ONLINE:
                self.online.add(url)
            elif state is Recall.WAITING:
                queued.append(url)
            else:
                self._failures[url] += 1
                if self._failures[url] < _REQUESTS:
                    self._unasked.append(url)
        if queued:
            self._pending.append((token, queued))
