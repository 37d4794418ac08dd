"""What the schedulers and the journals say about a campaign. The storage is not asked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from srmflow.campaign.model import Campaign
from srmflow.errors import SchedulerError
from srmflow.runners import journal, registry
from srmflow.runners.base import LOCAL, QueuedJob, Round
from srmflow.runners.folder import plan_folders, planned_tasks
from srmflow.runners.policy import breaker, downtime
from srmflow.runners.policy.downtime import Downtime
from srmflow.runners.run_state import RunState
from srmflow.runners.tape import recall
from srmflow.worker.result import AttemptResult


@dataclass(frozen=True)
class Activity:
    """What the submit side knows."""

    journals: Mapping[Path, Sequence[AttemptResult]] = field(default_factory=dict)
    """By plan folder, oldest first."""
    jobs: Sequence[QueuedJob] = ()
    rounds: Sequence[Round] = ()
    """The live ones, of `srmflow run` too."""
    scheduler_error: str = ""
    current: Sequence[AttemptResult] = ()
    """The journals of the live run, or of the last one."""
    stopped: str = ""
    """Why the breaker stopped that plan."""
    waiting: frozenset[str] = frozenset()
    """Tasks whose inputs are being recalled from tape."""
    planned: frozenset[str] | None = None
    """The tasks of the plan that runs or was cut short, if they are known."""
    cut_short: str = ""
    """Why the last plan ended early."""
    stopped_series: Mapping[str, str] = field(default_factory=dict)
    """The samples and windows of that plan which the breaker stopped, and why."""
    downtime: Downtime | None = None
    """What a live run is waiting out."""

    @property
    def live(self) -> bool:
        return bool(self.rounds)

    @property
    def queued(self) -> Round | None:
        """The oldest round that a scheduler has."""
        return next((one for one in self.rounds if one.scheduler != LOCAL), None)

    @cached_property
    def results(self) -> list[AttemptResult]:
        return [result for journal in self.journals.values() for result in journal]

    @cached_property
    def latest(self) -> dict[str, AttemptResult]:
        return {result.task: result for result in self.results}

    @cached_property
    def job_of(self) -> dict[str, QueuedJob]:
        return {task: job for job in self.jobs for task in job.tasks}

    @cached_property
    def _tried(self) -> set[str]:
        return {result.task for result in self.current}

    def includes(self, task: str) -> bool:
        return self.planned is None or task in self.planned

    def has_stopped(self, task: str) -> bool:
        return bool(self.stopped) or breaker.series_of(task) in self.stopped_series

    def has_planned(self, task: str) -> bool:
        """It belongs to a plan that goes on starting jobs."""
        return self.live and not self.has_stopped(task) and self.includes(task)

    def will_try(self, task: str) -> bool:
        """A live plan has yet to come to it, so that its failures under earlier plans are history."""
        return self.has_planned(task) and task not in self._tried

    def awaits(self, task: str) -> bool:
        """It is not running, and is expected to."""
        job = self.job_of.get(task)
        return job.state != "running" if job else self.will_try(task)

    def may_still_run(self, job: QueuedJob) -> bool:
        same = (
            one for one in self.jobs if (one.id, one.tasks, one.attempt) == (job.id, job.tasks, job.attempt)
        )
        return any(one.state == "running" for one in same) or bool(job.id and self.scheduler_error)


def observe(campaign: Campaign) -> Activity:
    """Ask the schedulers and the journals. Do so before the storage, or a job that just ended is missed."""
    runners = {folder: registry.of_folder(folder) for folder in plan_folders(campaign)}
    started = [folder for folder, runner in runners.items() if runner.was_started(folder)]
    rounds: list[Round] = []
    jobs: list[QueuedJob] = []
    live: list[Path] = []
    silence = ""
    for runner in registry.in_use(campaign):
        try:
            seen = runner.observe(campaign)
            rounds, jobs = [*rounds, *seen.rounds], [*jobs, *seen.jobs]
            live += [one.folder for one in seen.rounds if one.folder]
        except SchedulerError as error:
            if own := [folder for folder in started if runners[folder].name == runner.name]:
                silence = error.message
                live += filter(runner.may_live, own)
    journals = {folder: results for folder in runners if (results := journal.read_journal(folder))}
    runs = [RunState.of(folder) for folder in live or sorted([*journals, *started])[-1:]]
    plans = sorted({folder for run in runs for folder in run.rounds})
    cut_short = (
        "" if rounds else max((registry.of_folder(plan).cut_short(plan) for plan in plans), default="")
    )
    planned = frozenset[str]().union(*map(planned_tasks, plans), *(run.postponed for run in runs))
    return Activity(
        journals,
        jobs,
        rounds,
        scheduler_error=silence,
        current=[result for plan in plans for result in journals.get(plan, ())],
        stopped=max(map(breaker.stopped, plans), default=""),
        waiting=frozenset[str]().union(*map(recall.waiting, plans)),
        planned=planned if live or cut_short else None,
        cut_short=cut_short,
        downtime=next(filter(None, map(downtime.current, live)), None),
        stopped_series={name: why for plan in plans for name, why in breaker.stopped_series(plan).items()},
    )
