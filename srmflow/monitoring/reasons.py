"""Why tasks are in their state, where no failure explains it."""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from srmflow.manifest.done import State
from srmflow.monitoring.task_states import UNKNOWN, CampaignStatus
from srmflow.runners import registry
from srmflow.runners.base import QueuedJob
from srmflow.tasks.durations import duration
from srmflow.tasks.series import Task
from srmflow.tasks.survey import Survey

_FIXED = {
    "waiting": "an input is being recalled from tape. The job starts once it is on disk",
    "excluded": "left out on record, or all of its parents are",
    "idle": "its job waits for its turn at a machine",
    UNKNOWN: "no journal here knows it, and the storage did not answer",
}
_STUCK = ("held", "idle", "waiting")
_OF_VERDICT = {
    State.UNPLACED: "its result is stored, but not yet renamed. The next job only finishes that",
    State.OUTDATED: "its code, its inputs or its declared outputs have changed since it ran",
    State.DAMAGED: "its files no longer match its record. `srmflow audit` has the details",
}


class Reason(NamedTuple):
    """Tasks that are unfinished for the same reason."""

    state: str
    reason: str
    tasks: list[str]


def reasons(now: CampaignStatus, tasks: Iterable[Task], found_out: Mapping[str, str]) -> list[Reason]:
    """Tasks that share a reason share an entry, and failed tasks get none. `found_out` is by task."""
    alike: dict[tuple[str, str], list[str]] = defaultdict(list)
    clock = time.time()
    for task in tasks:
        if (state := now.states[task.id]) != "failed":
            alike[state, found_out.get(task.id) or _why(now, task, clock)].append(task.id)
    found = [Reason(state, reason, ids) for (state, reason), ids in alike.items()]
    return sorted(found, key=lambda reason: (reason.state not in _STUCK, reason.state == "running"))


def whereabouts(job: QueuedJob, clock: float) -> str:
    who = f"job {job.id}" if job.id else "its job under `srmflow run`"
    return f"{who} has been running on {job.host or 'a machine'} for {duration(max(0, clock - job.since))}"


def _why(now: CampaignStatus, task: Task, clock: float) -> str:
    state = now.states[task.id]
    if state == "done" and task.id in now.stale:
        return "made by older code or from older inputs. `srmflow diff` shows what has changed"
    if state == "done":
        return "the storage holds its record and its outputs" if now.survey else "so says its journal"
    if state == "running":
        return whereabouts(now.activity.job_of[task.id], clock)
    if state == "waiting" and now.activity.downtime:
        return "the storage is down or full. Its job starts when that is back"
    if state == "held":
        return _why_held(now.activity.job_of[task.id])
    if state == "missing" and now.survey:
        return _why_missing(now, now.survey, task)
    return _FIXED[state]


def _why_held(job: QueuedJob) -> str:
    if job.held_by_user:
        release = registry.named(job.scheduler).release_command
        return f"{job.hold_reason}. srmflow respects this hold: the run waits for `{release}`"
    return f"{job.hold_reason}. srmflow will end the job, and count it as a failed attempt"


def _why_missing(now: CampaignStatus, survey: Survey, task: Task) -> str:
    if short := survey.readiness(task).short:
        return f"it waits for its parents: {short} (min_complete = {task.group.min_complete})"
    if now.activity.has_planned(task.id):
        if now.activity.queued is None:
            return "`srmflow run` has not come to it yet"
        return f"the run ({now.activity.queued.label}) has no job in the queue for it yet"
    if now.activity.live and not now.activity.has_stopped(task.id):
        return "it is not among the tasks that were started. `srmflow submit` adds it to the run"
    if known := _OF_VERDICT.get(survey.unfinished[task.id].state):
        return known
    if task.id in survey.in_the_way.unrecorded:
        keep = ", and `srmflow adopt` keeps them" if task.group.is_events else ""
        return f"files without a record stand at its paths. A run moves them to hidden names{keep}"
    last = now.activity.latest.get(task.id)
    if last and last.status == "done":
        return "it succeeded once, but `redo` or `audit --repair` came since. `srmflow submit` runs it again"
    if now.activity.has_stopped(task.id):
        return "the breaker stopped the plan before it ran"
    if now.activity.cut_short and now.activity.includes(task.id):
        return f"{now.activity.cut_short}. `srmflow submit` starts it again"
    return "no attempt at it has ended here. Start it with `srmflow submit` or `srmflow run`"
