"""The life of one child: finding a way to start it, calls with deadlines, and its end."""

from __future__ import annotations

import itertools
import queue
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any

from srmflow.storage.backend import LISTING_TIMEOUTS
from srmflow.storage.child.launch import Launch, own_timeout
from srmflow.storage.child.process import Process, Reply
from srmflow.storage.classify import Trouble
from srmflow.storage.faults import Fault

_WATCH_SECONDS = 0.02


class ChildSession:
    def __init__(self, launches: Sequence[Launch], start_seconds: float) -> None:
        """Start the child, without waiting for it."""
        self.launch: Launch | None = None
        """The way that worked."""
        self._untried = list(launches)
        self._failures: dict[str, str] = {}
        self._start_seconds = start_seconds
        self._lock = threading.RLock()
        self._settled = threading.Event()
        self._numbers = itertools.count()
        self._inboxes: dict[int, queue.SimpleQueue[Reply | None]] = {}
        self._end: tuple[Fault, str] | None = None
        self._process: Process | None = None
        self._start_next()
        threading.Thread(target=self._run, daemon=True).start()

    @property
    def ended(self) -> bool:
        return self._end is not None

    def call(
        self,
        operation: str,
        arguments: Sequence[Any],
        seconds: float,
        *,
        on_part: Callable[[Reply], None] | None = None,
        watch: Callable[[], None] | None = None,
    ) -> Reply:
        """The final reply. Each part of a long answer renews the deadline, up to a limit.

        `watch` is called often during the wait. If it raises, the child is stopped.
        """
        if not self._settled.wait(self._start_seconds):
            self.end(f"it was not ready after {self._start_seconds:g} s", Fault.CLIENT)
        number = next(self._numbers)
        inbox = self._inboxes[number] = queue.SimpleQueue()
        try:
            if self._end is None and self._process is not None:
                self._process.send([number, operation, own_timeout(seconds), arguments])
                if reply := self._await(inbox, seconds, on_part, watch):
                    return reply
        finally:
            del self._inboxes[number]
        assert self._end is not None
        raise Trouble(*self._end)

    def end(self, detail: str, fault: Fault = Fault.TRANSIENT) -> None:
        """Kill the child. Its calls, now and later, fail for the first reason that was given."""
        with self._lock:
            self._end = self._end or (fault, detail)
            process = self._process
        if process is not None:
            process.kill()
        self._settled.set()
        for inbox in list(self._inboxes.values()):
            inbox.put(None)

    def _await(
        self,
        inbox: queue.SimpleQueue[Reply | None],
        seconds: float,
        on_part: Callable[[Reply], None] | None,
        watch: Callable[[], None] | None,
    ) -> Reply | None:
        limit, end = time.monotonic() + seconds * LISTING_TIMEOUTS, time.monotonic() + seconds
        try:
            while (left := min(end, limit) - time.monotonic()) > 0:
                try:
                    reply = inbox.get(timeout=min(left, _WATCH_SECONDS) if watch else left)
                except queue.Empty:
                    if watch:
                        watch()
                    continue
                if reply is None or reply.kind != "part" or on_part is None:
                    return reply
                on_part(reply)
                end = time.monotonic() + seconds
        except BaseException:  # an abandoned call would go on with no deadline
            self.end("the client was stopped, because another call was interrupted")
            raise
        self.end("the client was stopped, because another call got no answer")
        raise Trouble(Fault.TRANSIENT, f"no answer within {seconds:.3g} s")

    def _start_next(self) -> None:
        with self._lock:
            self._process = None
            while self._untried and self._end is None:
                self._trying = self._untried.pop(0)
                try:
                    self._process = Process(self._trying)
                    return
                except OSError as error:
                    self._failures.setdefault(self._trying.command[0], error.strerror or str(error))

    def _run(self) -> None:
        while (process := self._process) is not None and not process.wait_for_greeting():
            status, lines = process.finish()
            said = lines if self._trying.setup else lines[-1:]
            self._failures.setdefault(self._trying.python, " / ".join(said) or f"exit status {status}")
            self._start_next()
        if process is None:
            self.end("; ".join(f"{python}: {why}" for python, why in self._failures.items()), Fault.CLIENT)
            return
        self.launch = self._trying
        self._settled.set()
        try:
            while (received := process.read()) is not None:
                if inbox := self._inboxes.get(received[0]):
                    inbox.put(received[1])
        finally:
            self.end(f"the client ended unexpectedly, with status {process.finish()[0]}")
