"""What the scheduler, the journals and the storage say about a campaign, and each task's state by them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from srmflow.campaign.model import Campaign
from srmflow.errors import SchedulerError
from srmflow.manifest.record import BadRecord
from srmflow.monitoring.metrics import Sums, summed_metrics, unreported_means
from srmflow.monitoring.usage import StepUsage, measure
from srmflow.planning.access import opened
from srmflow.runners import journal, registry
from srmflow.runners.base import LOCAL, QueuedJob, Round
from srmflow.runners.folder import plan_folders, planned_tasks
from srmflow.runners.policy import breaker, downtime
from srmflow.runners.policy.breaker import is_failure
from srmflow.runners.policy.downtime import Downtime
from srmflow.runners.run_state import RunState
from srmflow.runners.tape import recall
from srmflow.storage.faults import StorageError
from srmflow.storage.store import connect
from srmflow.tasks.ledger import Ledger, projected
from srmflow.tasks.survey import Survey
from srmflow.tasks.surveying import survey
from srmflow.tasks.workflow import Workflow
from srmflow.worker.job import JOB_FILE, Job
from srmflow.worker.parking import Parking
from srmflow.worker.result import AttemptResult

STATES = ("done", "running", "idle", "held", "waiting", "failed", "missing", "excluded")
UNKNOWN = "unknown"
"""The state that takes the place of `missing` while the storage does not answer."""
SETTLED = ("done", "excluded")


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


class Row(NamedTuple):
    """The tasks of one step and window, counted by state."""

    name: str
    """What the ids of its tasks begin with."""
    step: str
    window: dict[str, str]
    counts: Counter[str]


@dataclass(frozen=True)
class CampaignStatus:
    """All that the storage, the scheduler and the journal say of a campaign at one time."""

    workflow: Workflow
    activity: Activity
    survey: Survey | None
    storage_error: str = ""
    since_survey: frozenset[str] = frozenset()
    """Tasks that workers have reported done, and that the storage has not been asked about since."""
    usages: Sequence[StepUsage] = ()
    metrics: Sequence[Sums] = ()
    on_fallback: frozenset[str] = frozenset()
    """The tasks that the fallback storage holds a result of."""
    fallback_error: str = ""

    @property
    def parked(self) -> int | None:
        """How many unfinished tasks have a parked result. None if the fallback did not answer."""
        unfinished = (task for task in self.on_fallback if self.states.get(task, "done") not in SETTLED)
        return None if self.fallback_error else sum(1 for _ in unfinished)

    def state(self, task: str) -> str:
        if self.survey and task in self.survey.excluded:
            return "excluded"
        if task in self.since_survey or (self.survey and task in self.survey.done):
            return "done"
        if job := self.activity.job_of.get(task):
            return "waiting" if job.state == "idle" and self.activity.downtime else job.state
        if task in self.activity.waiting:
            return "waiting"
        last = self.activity.latest.get(task)
        if last and is_failure(last) and not self.activity.will_try(task):
            return "failed"
        ended_well = last and last.status == "done"
        if self.activity.downtime and self.activity.has_planned(task) and not ended_well:
            return "waiting"
        if self.survey:
            return "missing"
        return "done" if ended_well else UNKNOWN

    @cached_property
    def states(self) -> dict[str, str]:
        """Of every task, in task order."""
        return {task: self.state(task) for series in self.workflow.series for task in series.ids()}

    @cached_property
    def stale(self) -> set[str]:
        return set(self.survey.stale if self.survey else ())

    @cached_property
    def rows(self) -> list[Row]:
        """One for each step and window, and for each level of its batches."""
        found = []
        for series in self.workflow.series:
            ids = series.ids()
            counts = Counter(self.states[task] for task in ids)
            counts.update(stale=len(self.stale.intersection(ids)), total=len(ids))
            found.append(Row(series.prefix, series.group.name, dict(series.values), counts))
        return found

    @cached_property
    def finished(self) -> bool:
        return all(state in SETTLED for state in self.states.values())

    @property
    def stopped(self) -> str:
        """The breaker's sentences, for as long as something is unfinished."""
        sentences = [*self.activity.stopped_series.values(), self.activity.stopped]
        return "" if self.finished else "\n".join(filter(None, sentences))

    @property
    def warnings(self) -> list[str]:
        """Sentences on what could not be found out."""
        unanswered = {
            "The storage did not answer, so only the journals say what is done": self.storage_error,
            "The scheduler did not answer, so running, idle and held jobs count as missing or failed": (
                "" if self.finished else self.activity.scheduler_error
            ),
            "The fallback did not answer, so parked results are not counted": self.fallback_error,
        }
        gaps = [f"{text}: {error}" for text, error in unanswered.items() if error]
        return gaps + unreported_means(self.workflow, self.metrics)


def surveyed(campaign: Campaign, activity: Activity, sample: int | None) -> CampaignStatus:
    """Raises StorageError. With a `sample`, the finished tasks are measured, and their metrics summed."""
    with opened(campaign) as (store, workflow):
        state = survey(store, workflow)
        if sample is None:
            return CampaignStatus(workflow, activity, state)
        usages = [*measure(store, state, activity.results, sample)]
        sums = [*summed_metrics(campaign, store, state)]
        return CampaignStatus(workflow, activity, state, usages=usages, metrics=sums)


def read_status(campaign: Campaign, activity: Activity, sample: int | None = None) -> CampaignStatus:
    """Ask the storage, and the fallback by itself, since that matters most while the storage is down."""
    status = _ask_storage(campaign, activity, sample)
    if not campaign.spec.fallback or status.finished:
        return status
    try:
        with connect(campaign.spec.fallback, campaign.spec.transfer) as store:
            return replace(status, on_fallback=frozenset(Parking(store, campaign.spec.name).tasks()))
    except StorageError as error:
        return replace(status, fallback_error=error.message)


def _ask_storage(campaign: Campaign, activity: Activity, sample: int | None) -> CampaignStatus:
    """Ask the storage. If it cannot answer, the last plan says which tasks there are."""
    try:
        return surveyed(campaign, activity, sample)
    except (StorageError, BadRecord) as error:
        planned = [folder / JOB_FILE for folder in activity.journals if (folder / JOB_FILE).exists()]
        ledger = Job(planned[-1]).workflow.ledger if planned else Ledger()
        workflow = Workflow(campaign.spec, projected(ledger, campaign.spec))
        return CampaignStatus(workflow, activity, None, f"{error.message.rstrip('.')}. {error.remedy}")
