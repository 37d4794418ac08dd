"""A warm worker for `srmflow run`. Each job is a fork of it, so that none pays for starting Python.

It reads one request a line, and answers each with the job's exit status. It runs no task itself, so every
job begins in the same clean process.
"""

from __future__ import annotations

import gc
import json
import os
import signal
import sys
from collections.abc import Iterable, Sequence
from typing import Callable, NamedTuple, NoReturn

_SIGNALS = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2}
_AWAITED = {signal.SIGTERM, signal.SIGCHLD}


class Request(NamedTuple):
    arguments: Sequence[str]
    folder: str
    log: str
    """Takes standard output and error."""


def serve(work: Callable[[Sequence[str]], int]) -> int:
    """SIGTERM is passed on to the job. A terminal's signals reach it anyway, as one of the process group."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS | _AWAITED)
    gc.freeze()
    for line in sys.stdin.buffer:
        if not (job := os.fork()):
            _become(Request(*json.loads(line)), work, mask)
        try:
            os.write(1, b"%d\n" % _status(job))
        except BrokenPipeError:  # `run` was killed
            break
    return 0


def _become(request: Request, work: Callable[[Sequence[str]], int], mask: Iterable[int]) -> NoReturn:
    status = 1
    try:
        os.dup(1)  # if the slot is killed, `run` still sees the end of its answers only when the job is over
        log = os.open(request.log, os.O_WRONLY | os.O_APPEND)
        for target, source in enumerate((os.open(os.devnull, os.O_RDONLY), log, log)):
            os.dup2(source, target)
        os.chdir(request.folder)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        status = work(request.arguments)
    finally:
        os._exit(status)


def _status(job: int) -> int:
    while True:
        if signal.sigwait(_AWAITED) == signal.SIGTERM:
            os.kill(job, signal.SIGTERM)
        ended, status = os.waitpid(job, os.WNOHANG)
        if ended:
            return os.waitstatus_to_exitcode(status)
