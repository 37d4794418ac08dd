"""How the error of each mean falls with the number of tasks, for the report."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from srmflow.campaign.model import Campaign
from srmflow.monitoring.metrics import reported_metrics
from srmflow.planning.precision import precisions
from srmflow.storage.store import Store
from srmflow.tasks.survey import Survey
from srmflow.worker.metrics import Mean, Metrics, means, pooled

_POINTS = 50
_FIRST_POINT = 3
"""Tasks. The error of fewer is mostly chance."""


class FallingError(NamedTuple):
    series: str
    metric: str
    errors: list[tuple[int, float]]
    """The standard error of the mean over the first so many tasks."""
    aim: float | None


def falling_errors(campaign: Campaign, store: Store, survey: Survey) -> Iterator[FallingError]:
    aims = {(one.name, one.metric): one.target for one in precisions(survey.workflow)}
    for series, _, parts in reported_metrics(campaign, store, survey):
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
