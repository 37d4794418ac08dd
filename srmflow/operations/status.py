import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from srmflow.errors import SrmflowError, UsageError
from srmflow.monitoring import progress
from srmflow.monitoring.budget import Budget, budget
from srmflow.monitoring.metrics import Sums
from srmflow.monitoring.task_states import CampaignStatus
from srmflow.monitoring.watch import follow
from srmflow.operations.base import Context, Result
from srmflow.planning.precision import Precision, precisions
from srmflow.render import costs, overview
from srmflow.tasks.partial import Partial, find_partial


@dataclass(frozen=True, kw_only=True)
class Counts:
    """Tasks by state. A count is None if only a silent scheduler or storage could give it."""

    done: int
    running: int | None
    idle: int | None
    held: int | None
    waiting: int
    failed: int
    missing: int | None
    excluded: int | None
    unknown: int
    stale: int | None
    total: int


@dataclass(frozen=True, kw_only=True)
class StatusRow(Counts):
    name: str
    step: str
    window: dict[str, str]


class JobStatus(NamedTuple):
    job: str | None
    tasks: tuple[str, ...]
    state: str
    host: str | None
    attempt: int
    seconds: float


class Status(Result, Counts):
    """How far the campaign is. It prints as the command's text, and shows in a notebook as a table."""

    _NOT_IN_JSON = ()
    name: str
    rows: list[StatusRow]
    partial: list[Partial]
    parked: int | None
    metrics: list[Sums]
    until: list[Precision]
    cluster: int | None
    jobs: list[JobStatus]
    per_hour: float | None
    seconds_left: float | None
    stopped: str | None
    down_since: float | None
    """Since when the run has been waiting for the storage, as a Unix time."""
    budget: Budget
    _html: str

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        return self._html


def status(context: Context, interval: float) -> Iterator[Status]:
    """The status now, and then after each `interval` until no run is at work."""
    if not interval > 0:
        raise UsageError(f"interval: {interval} is not above 0", "Give the seconds between two looks.")
    campaign = context.campaign()
    of_the_file, told = list(context.warnings), list[str]()
    for now in follow(campaign, interval):
        if now.warnings != told:
            context.warn(*(told := now.warnings))
        clock = time.time()
        yield _status(now, budget(campaign, now, clock), clock, [*of_the_file, *now.warnings])


def _status(now: CampaignStatus, spent: Budget, clock: float, warnings: list[str]) -> Status:
    return Status(
        name=now.workflow.spec.name,
        **overview.known(now, progress.total(now.rows)),
        rows=[
            StatusRow(name=row.name, step=row.step, window=row.window, **overview.known(now, row.counts))
            for row in now.rows
        ],
        parked=now.parked,
        partial=list(find_partial(now.survey).values()) if now.survey else [],
        metrics=list(now.metrics),
        until=precisions(now.workflow),
        cluster=now.activity.queued.cluster if now.activity.queued else None,
        jobs=[
            JobStatus(
                job.id or None, job.tasks, job.state, job.host or None, job.attempt, max(0, clock - job.since)
            )
            for job in now.activity.jobs
        ],
        **progress.pace(now, clock)._asdict(),
        stopped=now.stopped or None,
        down_since=now.activity.downtime.since if now.activity.downtime else None,
        budget=spent,
        warnings=warnings,
        exit_status=SrmflowError.exit_status if now.storage_error else 0,
        _text="\n".join([*overview.lines(now, clock), *costs.lines(spent)]),
        _html=overview.html(now, clock, warnings),
    )
