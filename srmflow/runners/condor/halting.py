"""Applies the breaker to a DAG. Running jobs may finish, idle ones leave the queue, and no more come."""

import math
import os
from collections.abc import Callable, Collection
from pathlib import Path

from srmflow.runners import journal
from srmflow.runners.condor import layout
from srmflow.runners.condor.jobs import queued_jobs
from srmflow.runners.condor.removal import IDLE
from srmflow.runners.condor.tools import condor
from srmflow.runners.policy import breaker
from srmflow.storage.atomic_write import atomic_write
from srmflow.tasks.series import group_of

RECENT_BYTES = 1 << 19
_BYTES_A_FAILURE = 1 << 14


def ask_breaker(
    folder: Path, rules: layout.DagRules, group: str, pool: Callable[[], Collection[str]]
) -> None:
    """Call this after journalling a failure of `group`."""
    if breaker.stopped(folder):
        return
    results = journal.read_journal(folder, max(RECENT_BYTES, rules.breaker * _BYTES_A_FAILURE))
    if not breaker.may_trip(results, rules.breaker):
        return
    jobs = queued_jobs(rules.jobs)
    running = [
        breaker.Running(job.tasks[0], job.host, job.since if job.state == "running" else math.inf)
        for job in jobs
        if job.state == "running" or group_of(job.tasks[0]) != group
    ]
    tripped = breaker.trip(
        results, running, rules.breaker, rules.series, breaker.stopped_series(folder), pool()
    )
    if tripped and tripped.series:
        _withdraw(folder, rules, tripped)
    elif tripped:
        halt(folder, rules, tripped.sentence)


def _withdraw(folder: Path, rules: layout.DagRules, tripped: breaker.Trip) -> None:
    """Stop one sample or window. DAGMan cannot skip nodes, so their jobs leave the queue unstarted."""
    breaker.stop_series(folder, tripped)
    start = f"{tripped.series}/"
    ours = f'substr(SrmflowTasks, 0, {len(start)}) =?= "{start}"'
    with (folder / layout.BRAKE).open("a") as brake:
        brake.write(f"srmflow_welcome = $(srmflow_welcome) && !({ours})\n")
        brake.write(f"srmflow_halted = $(srmflow_halted) || {ours}\n")
    condor("condor_rm", "-constraint", f"{rules.jobs} && JobStatus == {IDLE} && {ours}")


def halt(folder: Path, rules: layout.DagRules, sentence: str) -> None:
    (folder / layout.HALT).touch()  # first, since the POST script takes `stopped` alone for a leftover
    breaker.stop(folder, sentence)
    # DAGMan sees the halt file only between two rounds of submits. The rest of this round must not start.
    stopped = f"MY.DAGManJobId =?= {os.environ.get('CONDOR_ID', '0').partition('.')[0]}"
    commands = f"srmflow_welcome = $(srmflow_welcome) && !({stopped})\nsrmflow_halted = {stopped}\n"
    atomic_write(folder / layout.BRAKE, commands)
    condor("condor_rm", "-constraint", f"{rules.jobs} && JobStatus == {IDLE}")
