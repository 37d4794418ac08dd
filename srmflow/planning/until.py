"""Decides how many events a sample with `until` has for now.

Only whole rounds are judged. The events that happen to finish first are the quick ones, which are no fair
sample. So the answer follows from the records alone, whatever the scheduler, the order or the failures.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from srmflow.manifest import names
from srmflow.manifest.listing import list_folder
from srmflow.planning.reported import read_reported
from srmflow.storage.store import Store
from srmflow.tasks.samples import Growth, Sample, Until
from srmflow.tasks.series import Series
from srmflow.tasks.spec import Spec
from srmflow.tasks.surveying import survey_part
from srmflow.tasks.workflow import Workflow
from srmflow.worker.metrics import Metrics, means

MOST_GROWTH = 1.5
"""From one round to the next. So a sample overshoots what it needs by at most half."""
LEAST_GROWTH = 1.1
"""Or an error that is just too large would take many small rounds."""


class EventState(NamedTuple):
    """Of one event."""

    is_done: bool = False
    is_excluded: bool = False
    metrics: Metrics | None = None


def decide(until: Until, count: int, outcomes: Sequence[EventState]) -> Growth:
    """How far a window has come. `outcomes` are those of its first events; all later ones are unfinished.

    No finished event is left out: after an edit of `until`, or a `redo`, the rounds go on to include it.
    """
    reached = max((at + 1 for at, one in enumerate(outcomes) if one.is_done), default=0)
    settled = next(
        (at for at, one in enumerate(outcomes) if not (one.is_done or one.is_excluded)), len(outcomes)
    )
    growth = Growth(min(until.start, count), "growing")
    while growth.events <= settled:
        growth = _judge(
            until, growth.events, [one.metrics for one in outcomes[: growth.events] if one.metrics]
        )
        if growth.state == "growing" and growth.events == count:
            return growth._replace(state="capped")
        if growth.state != "growing" and growth.events >= reached:
            return growth
        growth = growth._replace(
            events=min(_next_size(growth), count) if growth.state == "growing" else reached
        )
    events = max(growth.events, reached)
    return growth._replace(events=events, state="last" if events == count else "growing")


def _judge(until: Until, events: int, reported: Sequence[Metrics]) -> Growth:
    if (found := means(reported, [until.metric]).get(until.metric)) is None:
        return Growth(events, "unreported" if reported else "growing", judged=events)
    target = until.error * abs(found.mean) if until.is_relative else until.error
    growth = Growth(events, "growing", judged=events, mean=found.mean, error=found.error, target=target)
    if found.error is None or not target:
        return growth
    needed = math.ceil(events * min(found.error / target, 1e6) ** 2)
    return growth._replace(state="precise" if found.error <= target else "growing", needed=needed)


def _next_size(growth: Growth) -> int:
    least, most = math.ceil(growth.events * LEAST_GROWTH), math.floor(growth.events * MOST_GROWTH)
    return min(max(growth.needed or most, least), most)


@dataclass(frozen=True, eq=False)
class _Window:
    """The events of one window that grows, up to `count`."""

    series: Series
    sample: Sample
    until: Until


def with_growth(store: Store, workflow: Workflow, cache: Path | None) -> Spec:
    """The spec with each sample's `growth`. `cache` keeps the metrics that were read."""
    windows = [
        _Window(series.only(range(sample.first, sample.first + sample.count)), sample, sample.until)
        for series in workflow.series
        if series.group.is_events and (sample := series.sample) and sample.until
    ]
    sizes = dict(zip(windows, store.map(partial(_likely_size, store), windows), strict=True))
    found: dict[_Window, Growth] = {}
    while sizes:
        found |= _decide_all(store, workflow, sizes, cache)
        sizes = {window: found[window].events for window in sizes if found[window].events > sizes[window]}
    return _with(workflow.spec, found)


def at_full_count(workflow: Workflow) -> Workflow:
    """With all the events that `until` may come to, for work on files that do not wait for their round."""
    if not any(sample.growth for sample in workflow.spec.samples):
        return workflow
    return Workflow(_with(workflow.spec, {}), workflow.ledger, workflow.lists)


def _likely_size(store: Store, window: _Window) -> int:
    """How many events to ask about. `count` may be far above those that have run."""
    entries = list_folder(store, f"{names.ROOT}/{window.series.prefix}")
    shards = [int(name[1:]) for name in entries if name.startswith("_") and name[1:].isdecimal()]
    recorded = max(shards) + names.SHARD - window.sample.first if shards else 0
    return min(max(math.ceil(recorded * MOST_GROWTH), window.until.start), window.sample.count)


def _decide_all(
    store: Store, workflow: Workflow, sizes: Mapping[_Window, int], cache: Path | None
) -> dict[_Window, Growth]:
    """`decide` for each window, from its first `sizes` events."""
    parts = {window: window.series.only(window.series.numbers[:size]) for window, size in sizes.items()}
    spec = _with(workflow.spec, {window: Growth(size, "growing") for window, size in sizes.items()})
    state = survey_part(store, Workflow(spec, workflow.ledger), list(parts.values()))
    reported = read_reported(store, state.done, cache)

    def outcome(task: str) -> EventState:
        return EventState(task in state.done, task in state.excluded, reported.get(task))

    return {
        window: decide(window.until, window.sample.count, list(map(outcome, part.ids())))
        for window, part in parts.items()
    }


def _with(spec: Spec, growth: Mapping[_Window, Growth]) -> Spec:
    by_sample: dict[str, dict[str, Growth]] = {sample.name: {} for sample in spec.samples}
    for window, one in growth.items():
        by_sample[window.sample.name][window.sample.combination(window.series.values)] = one
    return replace(spec, samples=tuple(replace(one, growth=by_sample[one.name]) for one in spec.samples))
