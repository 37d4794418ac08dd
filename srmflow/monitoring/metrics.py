"""Sums and averages what finished tasks have reported."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from srmflow.campaign.key_errors import choices
from srmflow.campaign.model import Campaign
from srmflow.planning.reported import CACHE, read_reported
from srmflow.storage.store import Store
from srmflow.tasks.series import Series
from srmflow.tasks.survey import Survey
from srmflow.tasks.workflow import Workflow
from srmflow.worker.metrics import Mean, Metrics, means, total


class Sums(NamedTuple):
    """Of one row of `status`."""

    name: str
    done: int
    reported: int
    """The done tasks that are in the sums. Adopted ones are not, nor those from before `metrics` was set."""
    values: dict[str, float]
    """The sums."""
    means: dict[str, Mean]


def summed_metrics(campaign: Campaign, store: Store, survey: Survey) -> Iterator[Sums]:
    for series, done, parts in reported_metrics(campaign, store, survey):
        averaged = series.group.mean
        yield Sums(series.prefix, done, len(parts), total(parts, averaged), means(parts, averaged))


def unreported_means(workflow: Workflow, rows: Sequence[Sums]) -> list[str]:
    """A warning for each name under `mean` that no finished task reports."""
    reporting = {row.name for row in rows if row.reported}
    wanted = {name for series in workflow.series if series.prefix in reporting for name in series.group.mean}
    summed = list(dict.fromkeys(name for row in rows for name in row.values))
    return [
        f"`mean` names the metric {name!r}, which no done task reports. {choices(name, summed)}"
        for name in sorted(wanted.difference(*(row.means for row in rows)))
    ]


def reported_metrics(
    campaign: Campaign, store: Store, survey: Survey
) -> Iterator[tuple[Series, int, list[Metrics]]]:
    """For each row, how many tasks are done and what they reported, in task order.

    Batches are left out, since their step reports for them.
    """
    cache = campaign.state_dir / campaign.spec.name / CACHE
    rows = [series for series in survey.workflow.series if series.group.metrics and not series.level]
    done = {series.prefix: [task for task in series.ids() if task in survey.done] for series in rows}
    known = read_reported(store, {task: survey.done[task] for some in done.values() for task in some}, cache)
    for series in rows:
        tasks = done[series.prefix]
        yield series, len(tasks), [known[task] for task in tasks if task in known]
