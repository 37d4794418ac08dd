"""The first half of a turn: it judges the jobs that have left, and ends those that would wait for ever."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from srmflow.errors import SchedulerError
from srmflow.runners.base import JobRemoval
from srmflow.runners.batch import judging
from srmflow.runners.batch.arrays import ArrayFolder, JobReport
from srmflow.runners.batch.queue import BatchJob
from srmflow.runners.batch.turn import Element, Turn

_OVERDUE = 1800
"""Seconds past its time limit, after which a job is taken to hang with its node."""
_STANDSTILL = 3600
"""Seconds without a turn, which a steward that only waits for a slot seldom needs."""
_AVOID_SECONDS = 3600
_NO_OTHER_NODE = re.compile(r"ReqNodeNotAvail(?!.*maintenance)")
"""Slurm's reason for a job whose nodes are all down or drained, but for those that it avoids."""


def excuse_standstill(turn: Turn, last_turn: float) -> None:
    """Let `max_idle` begin anew if not even a steward could start for long, as during a maintenance."""
    for group, rules in turn.order.rules.items():
        if turn.now - last_turn > max(rules.max_idle / 2, _STANDSTILL):
            turn.state.moved[group] = turn.now


def collect(turn: Turn) -> None:
    exited = {number: ArrayFolder(turn.folder, number).exited() for number in turn.state.arrays}
    ended: list[Element] = []
    others: list[Element] = []
    for one in turn.elements():
        if one.job and not turn.state.arrays[one.number].id:
            turn.state.arrays[one.number].id = one.job.array_id
        has_ended = not one.job or one.job.state == "ended" or one.position in exited[one.number]
        (ended if has_ended else others).append(one)
    reports = [ArrayFolder(turn.folder, one.number).report(one.position) for one in ended]
    history = _history(turn, zip(ended, reports, strict=True))
    busy = {turn.order.nodes[one.node].group for one in others if one.job and one.job.state == "running"}
    for one, report in zip(ended, reports, strict=True):
        turn.judge(one, report, history.get(_id(turn, one), ""))
    overdue = [one.job.id for one in others if one.job and _ends(turn, one, one.job, busy)]
    turn.commit()
    _cancel_strays(turn, overdue)


def _cancel_strays(turn: Turn, ids: Sequence[str]) -> None:
    """Cancel these jobs, and all that wait but are no longer wanted, as after an unanswered `cancel`."""
    wanted = {one.job.id for one in turn.elements() if one.job}
    waiting = [job for job in turn.jobs if job.state in ("idle", "held") and job.id not in wanted]
    is_array = re.compile(rf"{re.escape(turn.order.prefix)}\.\d+").fullmatch
    turn.queue.cancel(sorted({*ids, *(job.id for job in waiting if is_array(job.name))}))


def _history(turn: Turn, ended: Iterable[tuple[Element, JobReport]]) -> dict[str, str]:
    """The endings that accounting knows, only for jobs that left no word: it may be slow or off."""
    silent = [
        _id(turn, one)
        for one, report in ended
        if not one.job and report.status is None and not judging.ending_in_output(report.said)
    ]
    with suppress(SchedulerError):
        return dict(turn.queue.endings(silent)) if any(silent) else {}
    return {}


def _id(turn: Turn, one: Element) -> str:
    array = turn.state.arrays[one.number]
    return turn.queue.element_id(array.id, one.position) if array.id and array.count > 1 else array.id


def _ends(turn: Turn, one: Element, job: BatchJob, busy_groups: set[str]) -> bool:
    """Whether a job that is still in the queue must leave it. If so, it is dealt with here."""
    array, group = turn.state.arrays[one.number], turn.order.nodes[one.node].group
    if job.state == "running":
        if not (array.size.seconds and job.since and turn.now - job.since > array.size.seconds + _OVERDUE):
            return False
        report = ArrayFolder(turn.folder, one.number).report(one.position)
        turn.judge(one._replace(job=replace(job, ending="time")), report)
        return True
    if job.held_by_user:
        turn.state.moved[group] = turn.now  # or it would have waited too long when it is released
        return False
    if judging.is_over_the_limit(job, turn.options(one.node)) and (less := turn.shorter(array.size.seconds)):
        turn.tries_a_shorter_time = True
        limit = turn.limit_of(one.node)
        turn.state.longest[limit] = min(less, turn.state.longest.get(limit, less))
        return turn.take_back(one)
    if job.state == "held":
        del array.nodes[one.position]
        ArrayFolder(turn.folder, one.number).take_back(one.position)
        turn.fail(
            one.node,
            JobRemoval("held", f"{turn.queue.title} held the job: {job.reason}", job.reason),
            array.size,
        )
        return True
    return _has_waited_enough(turn, one, job, is_busy=group in busy_groups)


def _has_waited_enough(turn: Turn, one: Element, job: BatchJob, *, is_busy: bool) -> bool:
    array, rules = turn.state.arrays[one.number], turn.rules(one.node)
    is_overdue = turn.now - array.submitted > min(rules.max_idle / 2, _AVOID_SECONDS)
    if array.avoiding and (is_overdue or _NO_OTHER_NODE.match(job.reason)):
        turn.state.attempts[one.node] = replace(turn.state.attempt(turn.order.nodes, one.node), avoid=())
        return turn.take_back(one)
    since = max(array.submitted, turn.state.moved.get(turn.order.nodes[one.node].group, 0))
    if turn.now - since <= rules.max_idle:
        return False
    if not turn.take_back(one):  # It has just started, or PBS has requeued it after its node went down.
        report = ArrayFolder(turn.folder, one.number).report(one.position)
        if was_requeued := turn.now - report.started > _OVERDUE:
            turn.judge(one._replace(job=replace(job, ending="node")), report)
        return was_requeued
    message = f"no machine took the job within max_idle ({rules.max_idle:g} s): {job.reason}".removesuffix(
        ": "
    )
    turn.fail(
        one.node, JobRemoval("no-match", message), array.size, may_match=is_busy or len(rules.options) > 1
    )
    return True
