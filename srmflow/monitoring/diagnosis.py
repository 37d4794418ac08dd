"""Gathers what `srmflow why` says. It answers even if the storage or the scheduler does not."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from srmflow.campaign.model import Campaign
from srmflow.errors import SchedulerError
from srmflow.manifest.history import list_history
from srmflow.manifest.markers import exclusion_reason
from srmflow.monitoring.activity import observe
from srmflow.monitoring.failures import Failures, group_failures
from srmflow.monitoring.machines import Suspect, suspects
from srmflow.monitoring.reasons import Reason, reasons
from srmflow.monitoring.task_states import SETTLED, CampaignStatus, read_status
from srmflow.planning.selection import select
from srmflow.runners import registry
from srmflow.tasks.series import Task
from srmflow.tasks.spec import Spec

_CALL_SECONDS = 20.0
"""People ask why when the storage hangs, so it gets less time than elsewhere."""
_QUESTIONS = 10
"""So many kinds of idle job are held against the pool, and so many reasons for an exclusion are read."""


@dataclass(frozen=True)
class Diagnosis:
    status: CampaignStatus
    failures: list[Failures]
    machines: list[Suspect]
    reasons: list[Reason]


def diagnose(campaign: Campaign, patterns: Sequence[str] = ()) -> Diagnosis:
    transfer = campaign.spec.transfer
    spec = replace(campaign.spec, transfer=replace(transfer, timeout=min(transfer.timeout, _CALL_SECONDS)))
    return explain(read_status(replace(campaign, spec=spec), observe(campaign)), patterns)


def explain(now: CampaignStatus, patterns: Sequence[str] = ()) -> Diagnosis:
    """The tasks that are named, or else all that failed or are unfinished."""
    tasks = select(now.workflow.series, patterns) if patterns else list(now.workflow)
    wanted = {task.id for task in tasks if now.states[task.id] != "excluded"}
    machines = [bad for bad in suspects(now.activity.journals.values()) if bad.tasks & wanted]
    results = [result for result in now.activity.results if result.task in wanted]
    failures = group_failures(results, now.survey.done if now.survey else (), machines)
    asked = [task for task in tasks if patterns or now.states[task.id] not in SETTLED]
    excluded = [task.id for task in asked if now.states[task.id] == "excluded"]
    found_out = _why_idle(now, asked) | _why_excluded(now.workflow.spec, excluded[:_QUESTIONS])
    return Diagnosis(now, failures, machines, reasons(now, asked, found_out))


def _why_idle(now: CampaignStatus, tasks: Sequence[Task]) -> dict[str, str]:
    """Why idle tasks get no machine. One job answers for all of its step and attempt."""
    alike: dict[tuple[str, int], list[str]] = defaultdict(list)
    for task in tasks:
        if now.states[task.id] == "idle":
            alike[task.group.key, now.activity.job_of[task.id].attempt].append(task.id)
    found: dict[str, str] = {}
    with suppress(SchedulerError):  # then they are only said to be idle
        for ids in list(alike.values())[:_QUESTIONS]:
            job = now.activity.job_of[ids[0]]
            if lines := registry.named(job.scheduler).explain(job):
                found |= dict.fromkeys(ids, "\n".join(lines))
    return found


def _why_excluded(spec: Spec, tasks: Sequence[str]) -> dict[str, str]:
    if not tasks:
        return {}
    with spec.connect() as store:
        given = store.map(lambda task: exclusion_reason(store, list_history(store, task)), tasks)
    return {task: f"left out on record: {why}" for task, why in zip(tasks, given, strict=True) if why}
