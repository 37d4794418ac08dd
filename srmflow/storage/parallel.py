"""Blocking calls side by side."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Sequence
from typing import Callable, TypeVar

T = TypeVar("T")
U = TypeVar("U")

_inside = threading.local()
_QUICK = 0.002
_WATCH = 0.02


def parallel_map(
    function: Callable[[T], U], items: Sequence[T], limit: int, *, sparing: bool = False
) -> list[U]:
    """Results in order. The first failure stops new calls, and is raised once the others have ended.

    A map inside a map runs in turn, so `limit` holds for the whole. The threads are daemons, unlike an
    executor's, so that a signal ends the process even while one hangs in a file system.
    If `sparing`, one thread goes alone while the calls are quick: more would only fight for the interpreter.
    """
    if limit < 2 or len(items) < 2 or getattr(_inside, "map", False):
        return [function(item) for item in items]
    results: dict[int, U] = {}
    failures: list[BaseException] = []
    work = enumerate(items)

    def drain() -> None:
        _inside.map = True
        try:
            while not failures and (entry := next(work, None)):
                results[entry[0]] = function(entry[1])
        except BaseException as failure:
            failures.append(failure)

    threads = [threading.Thread(target=drain, daemon=True) for _ in range(min(limit, len(items)))]
    started = time.monotonic()
    threads[0].start()
    while sparing:
        threads[0].join(_WATCH)
        if not threads[0].is_alive():
            del threads[1:]
        sparing = len(threads) > 1 and time.monotonic() - started < len(results) * _QUICK
    for thread in threads[1:]:
        thread.start()
    for thread in threads:
        _wait(thread, math.inf)
    if failures:
        raise failures[0]
    return [results[index] for index in range(len(items))]


def in_background(call: Callable[[], T], seconds: float = math.inf) -> Callable[[], T]:
    """Start `call`. The function that is returned waits for its result, or raises TimeoutError."""
    results: list[T] = []
    failures: list[BaseException] = []

    def run() -> None:
        try:
            results.append(call())
        except BaseException as failure:
            failures.append(failure)

    def result() -> T:
        _wait(thread, seconds)
        if thread.is_alive():
            raise TimeoutError
        if failures:
            raise failures[0]
        return results[0]

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    return result


def _wait(thread: threading.Thread, seconds: float) -> None:
    """Wait for a thread, and wake often: Python handles a signal only in the main one."""
    end = time.monotonic() + seconds
    while thread.is_alive() and (left := end - time.monotonic()) > 0:
        thread.join(min(left, 0.2))
