"""Each task's state: by the storage, and then by the campaign's `Activity`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from srmflow.campaign.model import Campaign
from srmflow.manifest.record import BadRecord
from srmflow.monitoring.activity import Activity
from srmflow.monitoring.metrics import Sums, summed_metrics, unreported_means
from srmflow.monitoring.usage import StepUsage, measure
from srmflow.planning.access import opened
from srmflow.runners.policy.breaker import is_failure
from srmflow.storage.faults import StorageError
from srmflow.storage.store import connect
from srmflow.tasks.ledger import Ledger, projected
from srmflow.tasks.survey import Survey
from srmflow.tasks.surveying import survey
from srmflow.tasks.workflow import Workflow
from srmflow.worker.job import JOB_FILE, Job
from srmflow.worker.parking import Parking

STATES = ("done", "running", "idle", "held", "waiting", "failed", "missing", "excluded")
UNKNOWN = "unknown"
"""The state that takes the place of `missing` while the storage does not answer."""
SETTLED = ("done", "excluded")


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
