"""Gathers what `srmflow report` shows of a campaign's progress."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from srmflow.campaign.model import Campaign
from srmflow.monitoring.diagnosis import Diagnosis, explain
from srmflow.monitoring.metrics import CACHE, reported_metrics
from srmflow.monitoring.task_states import observe, surveyed
from srmflow.monitoring.usage import SAMPLE, StepUsage
from srmflow.planning.precision import precisions
from srmflow.tasks.survey import Survey
from srmflow.worker.metrics import Mean, Metrics, means, pooled

_CURVES = 24
_POINTS = 50
_FIRST_POINT = 3
"""Tasks. The error of fewer is mostly chance."""


class FallingError(NamedTuple):
    series: str
    metric: str
    errors: list[tuple[int, float]]
    """The standard error of the mean over the first so many tasks."""
    aim: float | None


class ReportData(NamedTuple):
    campaign: Campaign
    diagnosis: Diagnosis
    steps: list[StepUsage]
    errors: Sequence[FallingError] = ()


def gather(campaign: Campaign) -> ReportData:
    """What the page shows. Raises StorageError, since a page must not rest on the journals alone."""
    now = surveyed(campaign, observe(campaign), SAMPLE)
    errors = []
    if now.survey and any(sums.means for sums in now.metrics):
        errors = list(itertools.islice(_falling_errors(campaign, now.survey), _CURVES))
    return ReportData(campaign, explain(now), list(now.usages), errors)


def _falling_errors(campaign: Campaign, survey: Survey) -> Iterator[FallingError]:
    with campaign.spec.connect() as store:
        rows = list(reported_metrics(store, survey, campaign.state_dir / campaign.spec.name / CACHE))
    aims = {(one.name, one.metric): one.target for one in precisions(survey.workflow)}
    for series, _, parts in rows:
        for metric in series.group.mean:
            curve = running_means([part for part in parts if metric in part], metric)
            errors = [(one.tasks, one.error or 0) for one in curve if one.tasks >= _FIRST_POINT]
            if len(errors) > 2 and errors[-1][1]:
                yield FallingError(series.prefix, metric, errors, aims.get((series.prefix, metric)))


def running_means(parts: Sequence[Metrics], metric: str) -> list[Mean]:
    """A metric's mean over ever more of the tasks, up to all."""
    step = len(parts) // _POINTS + 1
    chunks = (means(parts[start : start + step], [metric]) for start in range(0, len(parts), step))
    return [one[metric] for one in itertools.accumulate(chunks, lambda *pair: pooled(pair))]
