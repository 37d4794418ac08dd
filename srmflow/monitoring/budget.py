"""What a campaign has cost so far, what the whole will cost, and which limits its jobs come near."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from srmflow.campaign.model import Campaign, Policy
from srmflow.monitoring import progress
from srmflow.monitoring.advice import Advice, advise
from srmflow.monitoring.task_states import CampaignStatus
from srmflow.monitoring.usage import Usage
from srmflow.preflight.lifetime import Need, lifetimes, of_job
from srmflow.runners import registry
from srmflow.runners.base import HTCONDOR
from srmflow.runners.job_credentials import uses_grid
from srmflow.runners.policy.breaker import is_failure
from srmflow.storage import credentials
from srmflow.tasks.durations import duration

_HOUR = 3600
_NEAR = 0.8
"""Of a time limit. A few tasks do not show the longest, nor the slowest machine."""


class Cost(NamedTuple):
    """Of the tasks of one row of `status`, or of several rows."""

    name: str
    step: str
    measured: int
    """The finished tasks that the figures so far stand for."""
    core_hours: float
    bytes: int
    peak_memory: int
    projected_core_hours: float
    projected_bytes: int


@dataclass(frozen=True)
class Budget:
    _NOT_IN_JSON = ("in_condor_terms",)
    rows: list[Cost]
    unmeasured: list[str]
    """Rows with tasks to come, and no measurement to project from."""
    failed_core_hours: float
    requests: list[Advice]
    """For the tables that have tasks to come."""
    warnings: list[str]
    in_condor_terms: bool
    """The advice is for `[condor]`: the campaign runs on HTCondor, and names no memory in `[resources]`."""


def budget(campaign: Campaign, now: CampaignStatus, clock: float) -> Budget:
    used: dict[str, list[Usage]] = defaultdict(list)
    for usage in (usage for step in now.usages for usage in step.usages):
        used[usage.series].append(usage)
    costs, unmeasured, to_come = [], [], set()
    cores_of: dict[str, int] = {}
    runner = registry.for_campaign(campaign)
    for series, row in zip(now.workflow.series, now.rows, strict=True):
        wanted = row.counts["total"] - row.counts["excluded"]
        cores_of[row.name] = runner.cores(campaign.policies[series.group.key])
        if row.name in used:
            costs.append(project(row.name, row.step, used[row.name], wanted, cores_of[row.name]))
        if row.counts["done"] < wanted:
            to_come.add(series.group.key)
            if row.name not in used:
                unmeasured.append(row.name)
    lost: dict[str, float] = defaultdict(float)
    for one in filter(is_failure, now.activity.results):
        if one.host and one.started:
            lost[one.task if one.task in cores_of else one.task.rpartition("/")[0]] += one.ended - one.started
    ahead = [step for step in now.usages if step.usages and step.step in to_come]
    jobs = {
        step.table: (campaign.policies[step.step], max(one.occupied for one in step.usages)) for step in ahead
    }
    warnings = [
        text
        for table, (policy, longest) in jobs.items()
        for text in too_long(table, policy, longest, runner.time_limit(policy))
    ]
    if jobs and uses_grid(campaign.spec):
        job = max(policy.bundle * longest for policy, longest in jobs.values())
        warnings += _outlasted(job, progress.pace(now, clock).seconds_left, clock)
    return Budget(
        costs,
        unmeasured,
        sum(seconds * cores_of.get(name, 1) for name, seconds in lost.items()) / _HOUR,
        [advise(step.table, step.usages) for step in ahead],
        warnings,
        runner.name == HTCONDOR and not any(one.resources.memory_mb for one in campaign.policies.values()),
    )


def project(name: str, step: str, usages: Sequence[Usage], wanted: int, cores: int) -> Cost:
    """The cost of a row, if each of the `wanted` tasks costs what the measured ones did on average."""
    measured = sum(one.weight for one in usages)
    hours = cores * sum(one.weight * one.occupied for one in usages) / _HOUR
    stored = sum(one.weight * one.stored for one in usages)
    peak, scale = max(one.memory for one in usages), wanted / measured
    return Cost(
        name,
        step,
        measured=round(measured),
        core_hours=hours,
        bytes=round(stored),
        peak_memory=peak,
        projected_core_hours=hours * scale,
        projected_bytes=round(stored * scale),
    )


def summed(name: str, costs: Sequence[Cost]) -> Cost:
    added = ("measured", "core_hours", "bytes", "projected_core_hours", "projected_bytes")
    sums = {field: sum(getattr(cost, field) for cost in costs) for field in added}
    return Cost(name, name, peak_memory=max(cost.peak_memory for cost in costs), **sums)


def too_long(table: str, policy: Policy, longest: float, limit: float | None) -> Iterator[str]:
    """Warnings of tasks near `max_runtime`, or near the `limit` that the jobs ask of the site."""
    took = f"Tasks of [{table}] took up to {duration(longest)}"
    if longest > _NEAR * policy.max_runtime:
        yield f"{took}, and max_runtime is {duration(policy.max_runtime)}. Raise it."
    job = policy.bundle * longest
    if limit and job > _NEAR * limit:
        bundled = f", so a bundle of {policy.bundle} takes {duration(job)}" if policy.bundle > 1 else ""
        yield f"{took}{bundled}, and the jobs ask the site for {duration(limit)}. Ask for more."


def _outlasted(job: float, seconds_left: float | None, clock: float) -> Iterator[str]:
    needs = [of_job(job, "jobs take up to")]
    if seconds_left:
        needs.append(Need(seconds_left, f"the jobs need about {duration(seconds_left)} more"))
    if found := credentials.discover():
        for outcome in lifetimes(found, max(needs), clock):
            if outcome.status != "ok":
                yield f"{outcome.message}. {outcome.remedy}"
