"""A worker for `srmflow run` that takes job after job, so that not each pays for starting Python.

It reads one request a line. After a job that went well and left no trace it answers with an empty line.
After any other it exits with that job's status, like any worker. Payloads are as far apart as ever: each has
its own process, session, variables and folder.
"""

from __future__ import annotations

import json
import os
import resource
import signal
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Callable, NamedTuple

from srmflow.worker.signals import ENDING

_LIFETIME = 30.0
"""Seconds. Beside jobs that are longer, a new start costs nothing."""
_GROWTH = 16 << 10
"""KiB. Linux counts the worker's peak memory towards that of each later payload."""


class JobRequest(NamedTuple):
    """A job that `srmflow run` gives to a waiting worker."""

    arguments: Sequence[str]
    folder: str
    log: str
    """Takes standard output and error."""


def serve(work: Callable[[Sequence[str]], int]) -> int:
    handlers = {number: signal.getsignal(number) for number in ENDING}
    variables, began, memory = dict(os.environ), time.monotonic(), _peak_memory()
    with open(os.dup(0), "rb") as requests, open(os.dup(1), "wb", buffering=0) as answers:
        _redirect(os.devnull, os.O_RDONLY, 0)
        for line in requests:
            request = JobRequest(*json.loads(line))
            _redirect(request.log, os.O_WRONLY | os.O_APPEND, 1, 2)
            os.chdir(request.folder)
            status = work(request.arguments)
            worn = time.monotonic() - began > _LIFETIME or _peak_memory() - memory > _GROWTH
            if status or worn or _has_threads():
                return status
            os.chdir("/")
            for name in os.environ.keys() - variables.keys():
                del os.environ[name]
            os.environ.update(variables.items() - os.environ.items())
            for number, handler in handlers.items():
                signal.signal(number, signal.SIG_IGN if handler is signal.SIG_IGN else signal.SIG_DFL)
            with suppress(BrokenPipeError):  # `run` was killed, so no other request comes
                answers.write(b"\n")
    return 0


def _redirect(path: str, flags: int, *targets: int) -> None:
    source = os.open(path, flags)
    for target in targets:
        os.dup2(source, target)
    os.close(source)


def _peak_memory() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def _has_threads() -> bool:
    """Whether a thread is left, such as one that would carry a daemon's output into the next job's log."""
    for thread in set(threading.enumerate()) - {threading.current_thread()}:
        thread.join(0.05)
    return threading.active_count() > 1
