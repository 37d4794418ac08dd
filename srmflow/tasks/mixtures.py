"""Finds where running some tasks would mix events of several versions.

Events that are all stale in the same way are one version, and steps may run on them.
"""

from __future__ import annotations

from collections.abc import Collection, Container, Iterable, Iterator, Sequence
from typing import Callable, NamedTuple

from srmflow.manifest.record import UNKNOWN
from srmflow.tasks.acceptances import BASIS, CODE, INPUTS, PARENTS, UPSTREAM, Change
from srmflow.tasks.series import Series, Task, group_of
from srmflow.tasks.spec import EVENTS
from srmflow.tasks.staleness import find_stale
from srmflow.tasks.survey import Survey

Label = tuple[tuple[str, str], ...]
"""Stands for the version that made some events: the kind of each change since, and the old value."""
TODAY: Label = ()
_MIXED_UPSTREAM: Label = ((UPSTREAM, "mixed"),)
_BEFORE_EVENTS: Label = (("step before the events", ""),)


class Origin(NamedTuple):
    """Some events of one series and one version, from which a task descends."""

    series: Series
    label: Label


class Mixture(NamedTuple):
    stale: Sequence[Series]
    """The events whose stale results would be mixed with others."""
    tasks: Sequence[str]
    """What would make the mixture: events, or the tasks of a step."""


Affects = Callable[[Series, Label, Series], bool]
"""Whether the change that made some events of the first series stale is a change of the second too."""


def may_mix(state: Survey) -> bool:
    """Whether anything is stale. False for nearly every plan, and quick to tell."""
    feeds = (feed for sample in state.workflow.spec.samples for feed in sample.feeds.values())
    return bool(state.changes) or any(feed.stale for feed in feeds)


def find_mixtures(state: Survey, running: Container[str], affects: Affects) -> list[Mixture]:
    """The mixtures that would come about if the `running` tasks were made with today's code."""
    if not may_mix(state):
        return []
    origins = _origins(state, running)
    found = list(_among_events(state, running, origins, affects))
    for series in state.workflow.series:
        tasks = [task for task in series.ids() if task in running and not series.group.is_events]
        if mixed := [task for task in tasks if _is_mixed(origins.get(task, ()))]:
            found.append(Mixture(_stale_series(one for task in mixed for one in origins[task]), mixed))
    return found


def is_mixture(state: Survey, tasks: Iterable[str]) -> bool:
    """Whether these tasks, as they are, descend from several versions."""
    if not may_mix(state):
        return False
    origins = _origins(state, ())
    return _is_mixed({origin for task in tasks for origin in origins.get(task, ())})


def mixed_steps(state: Survey) -> list[str]:
    """The done tasks of steps that have joined several versions, as earlier releases let them."""
    origins = _origins(state, ()) if state.changes else {}
    steps = (task for task in state.stale if group_of(task) != EVENTS)
    return [task for task in steps if _is_mixed(origins.get(task, ()))]


def has_turned_mixed(state: Survey, all_series: Sequence[Series], parents: Sequence[Task]) -> bool:
    """Whether a step's parents have become a mixture since the plan. For a worker's part of a survey.

    Staleness is worked out only if the records of some series differ, which they seldom do.
    """
    for series in (one for one in all_series if one.group.is_events):
        records = (state.done[task] for task in series.ids() if task in state.done)
        if len({(name.code, name.inputs) for name in records}) > 1:
            find_stale(state, all_series, {})
            return is_mixture(state, (parent.id for parent in parents))
    return False


def label_of(state: Survey, series: Series, changes: Iterable[Change]) -> Label:
    """The label of these changes. Where each event has a basis of its own, only their kinds count."""
    shared = (CODE, INPUTS, BASIS, PARENTS) if state.workflow.is_uniform(series) else (CODE, INPUTS)
    return tuple((kind, was if kind in shared else "") for kind, was, _ in changes)


def _origins(state: Survey, running: Container[str]) -> dict[str, frozenset[Origin]]:
    """The origins of each task that is done or `running`, as they will be after the run."""
    origins: dict[str, frozenset[Origin]] = {}
    alike: dict[frozenset[Origin], frozenset[Origin]] = {}
    workflow = state.workflow
    before_events = {name for group in workflow.spec.groups if group.is_events for name in group.after}
    for series in workflow.series:
        for task, name in zip(series, series.ids()):
            if name not in running and name not in state.done:
                continue
            parents = (parent for some in workflow.parents(task) for parent in some.ids())
            found = frozenset[Origin]().union(*{origins[one] for one in parents if one in origins})
            if series.group.is_events:
                found = frozenset(one for one in found if one.label != _BEFORE_EVENTS)
                labels = _labels(state, task, runs=name in running)
            else:
                labels = [_BEFORE_EVENTS] if series.group.name in before_events else []
                if name in state.changes and name not in running:  # an input of its own was replaced
                    labels.append(label_of(state, series, state.changes[name]))
            found |= {Origin(series, label) for label in labels}
            origins[name] = alike.setdefault(found, found)
    return origins


def _labels(state: Survey, task: Task, *, runs: bool) -> list[Label]:
    """An event's labels: none if nobody saw its code, and a special one if it reads several versions."""
    feeds = [feed for feed in state.workflow.feeds(task) if feed]
    if any(feed.mixed for feed in feeds) or len({feed.stale for feed in feeds}) > 1:
        return [_MIXED_UPSTREAM]
    if runs:
        return [((UPSTREAM, ""),) if any(feed.stale for feed in feeds) else TODAY]
    if state.done[task.id].code == UNKNOWN:
        return []
    return [label_of(state, task.series, state.changes.get(task.id, ()))]


def _is_mixed(origins: Collection[Origin]) -> bool:
    stale = [one for one in origins if one.label not in (TODAY, _BEFORE_EVENTS)]
    if not stale:
        return False
    labels = {one.label for one in origins}
    kinds = {kind for one in stale for kind, _ in one.label}
    codes = {(one.series.group.code, dict(one.label).get(CODE)) for one in stale}
    return (
        TODAY in labels
        or _MIXED_UPSTREAM in labels
        or (_BEFORE_EVENTS in labels and not kinds.isdisjoint((BASIS, PARENTS)))
        or len({one.series for one in stale}) < len(stale)
        or len({today for today, _ in codes}) < len(codes)
    )


def _among_events(
    state: Survey, running: Container[str], origins: dict[str, frozenset[Origin]], affects: Affects
) -> Iterator[Mixture]:
    """Where new events would join stale ones. A series with results of today's meets only its own."""
    events = [series for series in state.workflow.series if series.group.is_events]
    own = {series: {one for task in series.ids() for one in origins.get(task, ())} for series in events}
    stale = [origin for series in events for origin in own[series] if origin.label != TODAY]
    for series in events:
        current = {task for task in series.ids() if task in state.done and task not in state.changes}
        added = [task for task in series.ids() if task in running and task not in current]
        clashing = list(own[series]) if added and _is_mixed(own[series]) else []
        if added and not current:
            others = (one for one in stale if one.series is not series)
            clashing += [one for one in others if affects(one.series, one.label, series)]
        if clashing:
            yield Mixture(_stale_series(clashing), added)


def _stale_series(origins: Iterable[Origin]) -> list[Series]:
    found = {one.series for one in origins if one.label not in (TODAY, _BEFORE_EVENTS)}
    return sorted(found, key=lambda series: series.prefix)
