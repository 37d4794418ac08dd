"""Brings the inputs of a plan's tasks from tape to disk, before their jobs start."""

import logging
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from srmflow.runners import journal
from srmflow.runners.policy import breaker
from srmflow.storage.atomic_write import atomic_write
from srmflow.storage.backend import Recall
from srmflow.storage.faults import Fault, StorageError
from srmflow.storage.store import Store
from srmflow.storage.urls import by_server, server_of
from srmflow.worker.result import AttemptResult

WAITING = "tape-waiting"
"""In a plan's folder: task ids, one a line. It is rewritten at every poll."""

_FILES_A_REQUEST = 500
"""What dCache takes by default. A server that refuses a request gets smaller ones, down to `_FEWEST`."""
_FEWEST = 10
_REFUSED = (Fault.PERMISSION, Fault.QUOTA)
_REQUESTS = 2
"""How often one file is asked for. A server that restarts forgets the first request."""
_LONGEST_PAUSE = 300
_ABANDONED = 6 * _LONGEST_PAUSE
_log = logging.getLogger(__name__)


class RecallState(NamedTuple):
    waiting: set[str]
    failed: set[str]
    """Journalled already. All other tasks may start."""

    def gate(self, tasks: Sequence[str]) -> Literal["open", "waiting", "failed"]:
        """Whether a job with these tasks may start. A bundle runs for the sake of those that can."""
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
    """Recall the URLs of each task in `cold`, for at most its `max_idle`. Yields after each poll."""
    recalling = Recalling(cold)
    try:
        while recalling.state.waiting and not breaker.stopped(folder):
            yield recalling.poll(store, folder, max_idle)
            if recalling.state.waiting:
                store.clock.sleep(recalling.pause)
    finally:
        (folder / WAITING).unlink(missing_ok=True)


class Recalling:
    """A recall between its polls. It holds no connection, so another process can make the next poll."""

    def __init__(self, cold: Mapping[str, Sequence[str]]) -> None:
        self.state = RecallState(set(cold), set())
        self._cold, self._began = cold, time.time()
        self._requests = _Requests([url for urls in cold.values() for url in urls])

    @property
    def pause(self) -> float:
        """Seconds until the next poll."""
        return min(1 + (time.time() - self._began) / 10, _LONGEST_PAUSE)

    def poll(self, store: Store, folder: Path, max_idle: Callable[[str], float]) -> RecallState:
        requests, cold = self._requests, self._cold
        requests.advance(store)
        waited = time.time() - self._began
        left = {task for task in self.state.waiting if any(url not in requests.online for url in cold[task])}
        trouble = {task: requests.trouble(cold[task], waited, max_idle(task)) for task in left}
        failed = [_failure(task, message, self._began) for task, message in trouble.items() if message]
        if failed:
            journal.append(folder, failed)
        self.state = RecallState(
            {task for task in left if not trouble[task]}, self.state.failed | {one.task for one in failed}
        )
        note_waiting(folder, self.state.waiting)
        return self.state


def _failure(task: str, message: str, began: float) -> AttemptResult:
    return AttemptResult(
        task, status="failed", cause="tape", message=message, started=began, ended=time.time()
    )


class _Requests:
    """The bulk requests for some files. A server that does not answer is asked again at the next poll."""

    def __init__(self, urls: Sequence[str]) -> None:
        self.online: set[str] = set()
        self._unasked = list(dict.fromkeys(urls))
        self._pending: list[tuple[str, list[str]]] = []
        self._failures = dict.fromkeys(urls, 0)
        self._silence = ""
        self._most: dict[str, int] = {}
        """By server, the files in a request."""
        self._refusals: dict[str, str] = {}
        """By URL, why no request for it was taken."""

    def advance(self, store: Store) -> None:
        backend, self._silence = store.backend, ""
        polled, self._pending = self._pending, []
        for token, urls in polled:
            try:
                self._note(token, urls, backend(urls[0]).poll(urls, token))
            except StorageError as error:
                self._pending.append((token, urls))
                self._silence = error.message
        unasked, self._unasked = self._unasked, []
        for urls in by_server(unasked):
            while urls:
                most = self._most.get(server_of(urls[0]), _FILES_A_REQUEST)
                if self._request(store, urls[:most]):
                    del urls[:most]

    def _request(self, store: Store, urls: list[str]) -> bool:
        """Ask for these files. Returns False if the server should be asked for fewer at once."""
        try:
            token, states = store.backend(urls[0]).recall(urls)
        except StorageError as error:
            if error.fault in _REFUSED and len(urls) > _FEWEST:
                self._most[server_of(urls[0])] = max(len(urls) // 2, _FEWEST)
                return False
            if error.fault in _REFUSED:
                self._refusals.update(dict.fromkeys(urls, error.message))
            elif error.fault is Fault.UNSUPPORTED:  # they may come back unasked, as when a pool restarts
                _log.warning("%s. The tasks wait until the files are on disk.", error.message)
                self._pending.append(("", urls))
            else:
                self._unasked += urls
                self._silence = error.message
        else:
            self._note(token, urls, states)
        return True

    def trouble(self, urls: Sequence[str], waited: float, limit: float) -> str:
        """Why a task should wait no longer for these files, or nothing."""
        if refused := [url for url in urls if url in self._refusals]:
            return f"the storage refused to recall {refused[0]} from tape ({self._refusals[refused[0]]})"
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
