"""Which done tasks would not come out the same today. They stay done until the user redoes them."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterator, Sequence
from typing import cast

from srmflow.manifest.names import RecordName
from srmflow.manifest.record import UNKNOWN
from srmflow.tasks.series import Series, Task
from srmflow.tasks.survey import Survey


def find_stale(state: Survey, all_series: Sequence[Series]) -> None:
    """Fill in `state.stale`. What is made from a stale task is stale too."""
    stale: set[str] = set()
    for series in all_series:
        if series.group.is_events:
            state.stale_itself.update(_changed_events(state, series))
        if (
            stale
            or state.stale_itself
            or (series.group.is_events and (series.group.after or series.source == "campaign"))
        ):
            found = [
                name
                for task, name in zip(series, series.ids())
                if name in state.stale_itself or (name in state.done and _inherits(state, task, stale))
            ]
            state.stale += found
            stale.update(found)


def _inherits(state: Survey, task: Task, stale: set[str]) -> bool:
    """Events outlast their parents and upstream tasks, so one of those may be waiting to run again."""
    if state.done[task.id].code == UNKNOWN:
        return False
    parents = [name for series in state.workflow.parents(task) for name in series.ids()]
    if not stale.isdisjoint(parents) or any(not feed or feed.stale for feed in state.workflow.feeds(task)):
        return True
    return task.group.is_events and not _are_known(state, parents)


def _are_known(state: Survey, tasks: Sequence[str]) -> bool:
    return all(task in state.done or task in state.files.lost or task in state.excluded for task in tasks)


def _changed_events(state: Survey, series: Series) -> Iterator[str]:
    """Counted events mostly have the same fingerprints, so one that is current vouches for its like."""
    ids = series.ids()
    if state.workflow.is_uniform(series):
        last = next((name for name in reversed(ids) if name in state.done), None)
        if last and _is_current(state, _task(series, last)):
            ids = state.done.unlike(ids, state.done[last])
    return (name for name in ids if name in state.done and not _is_current(state, _task(series, name)))


def _task(series: Series, name: str) -> Task:
    return Task(series, int(name.rpartition("/")[2]))


def _is_current(state: Survey, task: Task) -> bool:
    name = state.done[task.id]
    if name.code == UNKNOWN:
        return True
    parents = [
        one for series in state.workflow.parents(task) for one in series if one.id not in state.excluded
    ]
    if not (_are_known(state, [parent.id for parent in parents]) and all(state.workflow.feeds(task))):
        return state.fingerprints.is_current(task, name, None, {})
    records = ChainMap(cast("dict[str, RecordName]", state.done), state.files.lost) if parents else {}
    return state.fingerprints.is_current(task, name, parents, records)
