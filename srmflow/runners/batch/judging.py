"""Decides what became of a job that has left the queue, and what its next attempt asks for."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

from srmflow.runners import journal
from srmflow.runners.base import JobRemoval
from srmflow.runners.batch.arrays import JobReport
from srmflow.runners.batch.order import GroupRules, partition_of
from srmflow.runners.batch.queue import BatchJob, Options, Size
from srmflow.runners.batch.state import NodeAttempt
from srmflow.runners.policy import growth
from srmflow.runners.policy.retry import NOT_THE_MACHINE
from srmflow.worker.causes import CAUSES
from srmflow.worker.result import AttemptResult

_ENDINGS_IN_OUTPUT = {
    "memory": r"Exceeded job memory limit|oom.kill|job killed: p?v?mem|Cgroup mem\w* limit",
    "time": r"DUE TO TIME LIMIT|job killed: (walltime|cput)",
    "node": r"DUE TO NODE FAILURE",
    "preempted": r"DUE TO PREEMPTION",
    "removed": r"CANCELLED AT",
}
"""What Slurm and PBS write into a job's output. The first match counts."""
_MAY_BE_A_KILL = ("interrupted", "signal", "payload", "internal")
"""Schedulers signal all of a job's processes, so the payload may die before the worker knows why."""
VERDICT_SECONDS = 5
"""In so many, Slurm decides whether a job is over a limit."""
_MOST_RESTARTS = 100
_USUAL_LIMITS = [minutes * 60 for minutes in (5, 10, 15, 20, 30)] + [
    hours * 3600 for hours in (1, 2, 3, 4, 6, 8, 10, 12, 16, 20, 24, 36, 48, 72, 96, 120, 168, 336)
]


def ending_in_output(said: str) -> str:
    """The `BatchJob.ending` that a job's output tells of, or nothing."""
    return next((ending for ending, words in _ENDINGS_IN_OUTPUT.items() if re.search(words, said)), "")


def explain(ending: str, report: JobReport, size: Size) -> JobRemoval | None:
    """The cause and the message for a `BatchJob.ending`. None if the job has ended by itself."""
    endings = {
        "memory": JobRemoval("memory", f"the job outgrew its request of {size.memory_mb} MB of memory"),
        "time": JobRemoval("time", f"the job reached its time limit of {size.seconds} s"),
        "node": JobRemoval("interrupted", "the job's node went down"),
        "preempted": JobRemoval("restarts", f"the job was preempted over {_MOST_RESTARTS} times"),
        "removed": JobRemoval("removed", "the job was cancelled"),
    }
    if ending or report.status is not None:
        return endings.get(ending)
    if report.host:
        return JobRemoval("interrupted", "the job was stopped, and the scheduler does not say why")
    return JobRemoval(
        "restarts", "the job ended before its script had started. Its node must see the state folder"
    )


def results_of(
    attempt: NodeAttempt, report: JobReport, ending: JobRemoval | None, now: float
) -> list[AttemptResult]:
    """What the worker reported, with the failure that it could not see or report."""

    def unreported(task: str) -> AttemptResult:
        return AttemptResult(task, attempt.number, started=report.started or now, stderr=report.said)

    results = list(report.results)
    if ending is None:
        status = report.status or 0
        results = journal.completed(
            results, 128 - status if status > 128 else status, lambda: unreported(attempt.tasks[0])
        )
        if status == CAUSES["disk"].status and not report.results:
            results[-1].cause, results[-1].message = (
                "disk",
                "cannot make a scratch folder: see `scratch` under [submit]",
            )
    else:
        cut_off = [last for last in results[-1:] if last.status == "running" or last.cause in _MAY_BE_A_KILL]
        if not cut_off and not any(result.cause == ending.cause for result in results):
            rest = attempt.tasks[len(results) :]
            cut_off = [unreported(task) for task in (rest[:1] if report.host else rest)]
            results += cut_off
        # The breaker takes failures of one moment for those of one job, and a turn may come much later.
        killed = (ending_in_output(report.said) and report.said_at) or now
        for result in cut_off:
            result.status, result.phase = "failed", "scheduler"
            result.ended = result.ended or max(killed, result.started)
            result.cause, result.message, result.hold_reason = ending
    return [replace(result, host=report.host) for result in results]


def costs_no_retry(
    attempt: NodeAttempt, rules: GroupRules, results: Sequence[AttemptResult], ending: str
) -> bool:
    """Whether the last failure is none of the job's doing, so that it is neither counted nor journalled."""
    if not results or results[-1].status != "failed":
        return False
    if ending == "preempted":
        return attempt.restarts < _MOST_RESTARTS
    if ending == "time":  # a bundle that has not fitted into the site's limit
        return any(result.status == "done" for result in results)
    last = results[-1]
    return rules.requeue_after is not None and last.cause == "interrupted" and last.phase != "scheduler"


def is_over_the_limit(job: BatchJob, options: Options) -> bool:
    """Whether a job waits since it asks for too much time. Of several partitions, Slurm speaks of any one."""
    has_one_partition = "," not in partition_of(options)
    return "MaxWallDurationPerJob" in job.reason or ("PartitionTimeLimit" in job.reason and has_one_partition)


def shorter(seconds: int, known_limits: Sequence[int]) -> int:
    """The time to try next, where a site does not take this one. 0 if there is none."""
    known = [limit for limit in known_limits if 0 < limit < seconds]
    return max(known or [limit for limit in _USUAL_LIMITS if limit < seconds], default=0)


def size_of(attempt: NodeAttempt, rules: GroupRules) -> Size:
    size = rules.sizes[rules.index_of(attempt.number)]
    seconds = (
        size.seconds
        if _varies_by_attempt(rules, "seconds")
        else math.ceil(size.seconds * attempt.time_factor)
    )
    return replace(
        size,
        memory_mb=attempt.memory_mb or size.memory_mb,
        disk_mb=attempt.disk_mb or size.disk_mb,
        seconds=min(filter(None, [seconds, rules.site_of(attempt.number).seconds]), default=0),
    )


def after_failure(
    attempt: NodeAttempt, failure: AttemptResult, rules: GroupRules, had: Size
) -> tuple[NodeAttempt, str]:
    """The attempt with what the failure teaches it, and an addition to the failure's message."""
    if failure.host and failure.cause not in NOT_THE_MACHINE:
        attempt = replace(attempt, avoid=(*attempt.avoid, failure.host))

    def larger(amount: float, first: float, used: float = 0) -> int:
        return growth.larger(had=amount, used=used, first=first, max_growth=rules.max_growth) or 0

    if failure.cause == "memory" and not _varies_by_attempt(rules, "memory_mb"):
        more = larger(had.memory_mb, rules.sizes[0].memory_mb, failure.peak_memory / 2**20)
        if (more := min(more, rules.site_of(attempt.number + 1).memory_mb or more)) > had.memory_mb:
            return replace(attempt, memory_mb=more), f"; the retry gets {more} MB"
    may_get_disk = failure.cause == "disk" and not _varies_by_attempt(rules, "disk_mb")
    if may_get_disk and (more := larger(had.disk_mb, rules.sizes[0].disk_mb)):
        return replace(attempt, disk_mb=more), f"; the retry gets {more} MB"
    if failure.cause == "time" and (
        more := larger(rules.max_runtime * attempt.time_factor, rules.max_runtime)
    ):
        attempt = replace(attempt, time_factor=more / rules.max_runtime)
        if failure.phase != "scheduler":
            return attempt, f"; the retry gets {more} s"
        seconds = size_of(replace(attempt, number=attempt.number + 1), rules).seconds
        return (
            attempt,
            f"; the retry gets {seconds} s" if seconds > had.seconds else ", and the site allows no more",
        )
    return attempt, ""


def _varies_by_attempt(rules: GroupRules, amount: str) -> bool:
    """Whether the campaign itself changes that amount from attempt to attempt."""
    return len({getattr(size, amount) for size in rules.sizes}) > 1
