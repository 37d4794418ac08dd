"""Keeps a DAG's jobs idle during a downtime. See `policy/downtime.py`.

A job matches no machine before the time in its ad. A watcher moves that time on until the storage is back.
So if the watcher dies, the jobs start again by themselves, and the next failure starts a new one.
"""

import fcntl
import logging
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from srmflow.errors import SchedulerError
from srmflow.runners.condor import dag_state, halting, layout
from srmflow.runners.condor.tools import condor
from srmflow.runners.policy import breaker, downtime
from srmflow.storage.atomic_write import atomic_write

_AHEAD = 3 * downtime.LONGEST_PAUSE
_SUBMIT_SECONDS = 10
"""DAGMan may be submitting jobs that have read the earlier time."""


def begin(folder: Path) -> None:
    """Pause the jobs that DAGMan submits from now on, and start the watcher unless one lives."""
    if not downtime.current(folder):
        return
    _pause_new_jobs(folder, _AHEAD)
    with (folder / "watcher.lock").open("a") as lock, suppress(BlockingIOError):
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        command = [sys.executable, "-P", "-m", __name__]
        subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, pass_fds=[lock.fileno()])


def watch(folder: Path) -> None:
    rules = layout.DagRules.load(folder)
    while downtime.current(folder) and dag_state.may_live(folder):
        _pause_all(folder, rules, _AHEAD)
        time.sleep(downtime.pause(folder))
        if downtime.still_down(folder):
            continue
        if sentence := breaker.stopped(folder):
            halting.halt(folder, rules, sentence)
            return
        _pause_all(folder, rules, 0)
        time.sleep(_SUBMIT_SECONDS)
        _pause_all(folder, rules, 0 if not downtime.current(folder) else _AHEAD)


def _pause_new_jobs(folder: Path, seconds: int) -> str:
    until = str(int(time.time()) + seconds)
    atomic_write(folder / layout.PAUSE, f"My.SrmflowPausedUntil = {until}\n")
    return until


def _pause_all(folder: Path, rules: layout.DagRules, seconds: int) -> None:
    until = _pause_new_jobs(folder, seconds)
    with suppress(SchedulerError):  # also if the queue has no job just now
        condor("condor_qedit", "-constraint", rules.jobs, "SrmflowPausedUntil", until)


if __name__ == "__main__":
    logging.disable()  # post.log is for errors
    watch(Path.cwd())
