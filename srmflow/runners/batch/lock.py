"""Lets one process at a time take a turn at a plan, whichever machine it is on.

`flock` does not reach across the nodes of every shared file system, but creating a file does. So the lock
is the file with the highest number in `turns/`. Its holder keeps changing it, and at last writes `free`.
"""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from srmflow.errors import SchedulerError

TURNS = "turns"
_FREE = "free"
_BEAT_SECONDS = 2.0
_DEAD_SECONDS = 30.0
"""A holder that was silent for so long was killed. No two clocks are compared."""


class Busy(SchedulerError):
    """Another process has the turn."""

    def __init__(self) -> None:
        super().__init__("another steward has the turn", "Try again later.")


@contextmanager
def locked(plan_folder: Path, *, wait: bool) -> Iterator[Callable[[], None]]:
    """Yields a function that raises `Busy` if this process was taken for dead, as after a suspension."""
    turns = plan_folder / TURNS
    number = _take(turns, wait=wait)
    released = threading.Event()

    def beat() -> None:
        for beats in count():
            if released.wait(_BEAT_SECONDS):
                return
            _write(turns / str(number), str(beats))

    def confirm() -> None:
        if _newest(turns) != number:
            raise Busy

    heart = threading.Thread(target=beat, daemon=True)
    heart.start()
    try:
        yield confirm
    finally:
        released.set()
        heart.join()
        _write(turns / str(number), _FREE)


def _take(turns: Path, *, wait: bool) -> int:
    seen, since = (0, ""), time.monotonic()
    while True:
        newest = _newest(turns)
        with suppress(FileNotFoundError, FileExistsError):
            now = (newest, (turns / str(newest)).read_text() if newest else _FREE)
            if now != seen:
                seen, since = now, time.monotonic()
            if now[1].startswith(_FREE) or time.monotonic() - since > _DEAD_SECONDS:
                (turns / str(newest + 1)).touch(exist_ok=False)
                if _newest(turns) == newest + 1:  # or that number had been used, and removed again
                    (turns / str(newest)).unlink(missing_ok=True)
                    return newest + 1
        if not wait:
            raise Busy
        time.sleep(0.2)


def _newest(turns: Path) -> int:
    return max((int(name) for name in os.listdir(turns) if name.isdecimal()), default=0)


def _write(file: Path, text: str) -> None:
    with suppress(OSError), file.open("r+") as lock:
        lock.write(text)
