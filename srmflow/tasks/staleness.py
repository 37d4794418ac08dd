"""Which done tasks would not come out the same today. They stay done until the user redoes them."""

from __future__ import annotations

import json
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, cast

from srmflow.manifest import names
from srmflow.manifest.names import RecordName
from srmflow.manifest.record import UNKNOWN, fingerprint_of
from srmflow.tasks.acceptances import BASIS, PARENTS, RECORD, UPSTREAM, Acceptance, Change
from srmflow.tasks.series import Series, Task
from srmflow.tasks.survey import Survey

_INHERITED = (PARENTS, UPSTREAM)
"""Changes that running the event alone would not settle."""


class _FoundChange(NamedTuple):
    change: Change
    before_parents: Change | None = None
    """The same change as it could be accepted while the event's parents were still to run again."""


def find_stale(state: Survey, all_series: Sequence[Series], replaced: Mapping[str, str]) -> None:
    """Fill in `changes`, `accepted` and `stale`. What is made from a stale task is stale too.

    At the start, `stale_itself` has the tasks that the done rule calls stale. For `replaced`, see
    `own_inputs`.
    """
    marked = {**dict.fromkeys(state.stale_itself, ""), **replaced}
    state.stale_itself = set()
    stale: set[str] = set()
    for series in all_series:
        own = {task.id for task, found in _changed(state, series, marked) if _enter(state, task, found)}
        if own or (stale and series.group.after):
            done = ((task, name) for task, name in zip(series, series.ids()) if name in state.done)
            found = [name for task, name in done if name in own or _inherits(state, task, stale)]
            state.stale += found
            stale.update(found)


def _enter(state: Survey, task: Task, found: Sequence[_FoundChange]) -> bool:
    """Sort a task's changes into the survey. Returns whether it is stale: some are not accepted."""
    name, acceptances = state.done[task.id], state.fingerprints.acceptances
    standing: list[Change] = []
    accepted: dict[Acceptance, None] = {}
    for change, before_parents in found:
        acceptance = None if change.kind == UPSTREAM else acceptances.of(task, name, change)
        if acceptance := acceptance or (
            acceptances.of(task, name, before_parents) if before_parents else None
        ):
            accepted[acceptance] = None
        else:
            standing.append(change)
    if standing:
        state.changes[task.id] = tuple(standing)
    else:
        state.accepted[task.id] = tuple(accepted)
    if any(change.kind not in _INHERITED for change in standing):
        state.stale_itself.add(task.id)
    return bool(standing)


def _inherits(state: Survey, task: Task, stale: set[str]) -> bool:
    if not stale or state.done[task.id].code == UNKNOWN:
        return False
    return any(not stale.isdisjoint(series.ids()) for series in state.workflow.parents(task))


def _changed(
    state: Survey, series: Series, marked: Mapping[str, str]
) -> Iterator[tuple[Task, list[_FoundChange]]]:
    """The series' done tasks that have changes. A done step has today's fingerprints, so only marks count."""
    if series.group.is_events:
        yield from _changed_events(state, series, marked)
    elif marked:
        yield from ((task, [_of_record(state, task, marked)]) for task in series if task.id in marked)


def _of_record(state: Survey, task: Task, marked: Mapping[str, str]) -> _FoundChange:
    outputs = sorted([one.name, one.to] for one in task.series.outputs)
    now = names.digest(json.dumps([outputs, marked[task.id]]))
    return _FoundChange(Change(RECORD, state.done[task.id].token, now))


def _changed_events(
    state: Survey, series: Series, marked: Mapping[str, str]
) -> Iterator[tuple[Task, list[_FoundChange]]]:
    """The done events that have changes. Counted events with equal fingerprints are compared once."""
    ids, is_uniform = series.ids(), state.workflow.is_uniform(series)
    last = next((name for name in reversed(ids) if name in state.done), None)
    if is_uniform and last and not marked and not _changes(state, _task(series, last)):
        ids = state.done.unlike(ids, state.done[last])
    known: dict[tuple[str, ...], list[_FoundChange]] = {}
    for task in (_task(series, name) for name in ids if name in state.done):
        name = state.done[task.id]
        key = (name.format, name.code, name.basis, name.inputs)
        found = known[key] if key in known else _changes(state, task)
        if is_uniform:
            known[key] = found
        if task.id in marked:
            found = [*found, _of_record(state, task, marked)]
        if found:
            yield task, found


def _task(series: Series, name: str) -> Task:
    return Task(series, int(name.rpartition("/")[2]))


def _changes(state: Survey, task: Task) -> list[_FoundChange]:
    """One event's changes. It outlasts its parents, so one of those may be waiting to run again."""
    name, fingerprints, feeds = state.done[task.id], state.fingerprints, state.workflow.feeds(task)
    if name.code == UNKNOWN:
        return []
    parents = [one for some in state.workflow.parents(task) for one in some if one.id not in state.excluded]
    if fingerprints.was_adopted_without_parents(task, name):
        parents = []
    has_parents = all(one.id in state.done or one.id in state.files.lost for one in parents)
    records = ChainMap(cast("dict[str, RecordName]", state.done), state.files.lost) if parents else {}
    changes = fingerprints.changes(task, name, parents if has_parents and all(feeds) else None, records)
    found = [_FoundChange(change) for change in changes if change.kind != BASIS or not parents]
    if not has_parents:
        found.append(_FoundChange(_of_parents(state, task, name)))
    elif parents:
        found += [_FoundChange(one, _of_parents(state, task, name)) for one in changes if one.kind == BASIS]
    if any(not feed or feed.stale for feed in feeds):
        found.append(_FoundChange(Change(UPSTREAM, "", "")))
    return found


def _of_parents(state: Survey, task: Task, name: RecordName) -> Change:
    return Change(PARENTS, name.basis, _recipe(state, task))


def _recipe(state: Survey, task: Task) -> str:
    """Stands for an event's basis before its parents have run: by their code and inputs, not their bytes."""
    fingerprints = state.fingerprints
    parents = [
        [one.id, one.group.code, fingerprint_of(fingerprints.stamps.of(one)), _recipe(state, one)]
        for series in state.workflow.parents(task)
        for one in series
    ]
    return names.digest(json.dumps([fingerprints.basis(task, [], {}), parents]))
