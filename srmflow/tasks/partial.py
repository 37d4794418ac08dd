"""Which done tasks were made from only some of their parents, so that their results can say so."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from srmflow.tasks.samples import EVENTS
from srmflow.tasks.series import Series
from srmflow.tasks.survey import Survey


class Partial(NamedTuple):
    """A done task that rests on `used` of `total` tasks, be they its own parents or those of an ancestor."""

    task: str
    used: int
    total: int
    """With the excluded ones."""
    excluded: int
    of: str
    """`events`, or the name of a step that does not run for each event."""

    def __str__(self) -> str:
        what = EVENTS if self.of == EVENTS else f"tasks of {self.of}"
        excluded = f" ({self.excluded:,} excluded)" if self.excluded else ""
        return f"{self.used:,} of {self.total:,} {what}{excluded}"


class _Join(NamedTuple):
    """Where a series gathers the tasks of one name."""

    step: str
    prefix: str
    parent: str
    of: str


_Counts = tuple[int, int, int]


def find_partial(state: Survey) -> dict[str, Partial]:
    """The partial tasks, by id. A step is done only for the parents done now, so no record is read."""
    found: dict[str, Partial] = {}
    if not (state.unfinished or state.excluded):
        return found
    joins: dict[str, dict[_Join, _Counts]] = {}
    for series in state.workflow.series:
        if series.level or not series.group.after:
            continue
        if done := [task for task in series.ids() if task in state.done]:
            parents = state.workflow.counted(series)
            own = joins[series.prefix] = _own_joins(state, series, parents)
            for parent in parents:
                own.update(joins.get(parent.prefix, {}))
            if gap := _widest_gap(own):
                found.update((task, gap._replace(task=task)) for task in done)
    return found


def _own_joins(state: Survey, series: Series, parents: Sequence[Series]) -> dict[_Join, _Counts]:
    """The counts of what a series itself gathers. Events, and steps for each event, gather nothing."""
    joins: dict[_Join, _Counts] = {}
    for parent in parents:
        if not series.group.is_events and not (series.group.per_event and parent.group.per_event):
            name, ids = parent.group.name, parent.ids()
            join = _Join(series.group.name, series.prefix, name, EVENTS if parent.group.per_event else name)
            counts = sum(map(state.done.__contains__, ids)), len(ids), len(state.excluded.intersection(ids))
            joins[join] = _added(joins.get(join), counts)
    return joins


def _widest_gap(joins: Mapping[_Join, _Counts]) -> Partial | None:
    """The join with the smallest share of its parents, if any lacks one. Windows count together."""
    sums: dict[_Join, _Counts] = {}
    for join, counts in joins.items():
        key = join._replace(prefix="")
        sums[key] = _added(sums.get(key), counts)
    gaps = [Partial("", *counts, join.of) for join, counts in sums.items() if counts[0] < counts[1]]
    return min(gaps, key=lambda gap: gap.used / gap.total, default=None)


def _added(first: _Counts | None, second: _Counts) -> _Counts:
    used, total, excluded = first or (0, 0, 0)
    return used + second[0], total + second[1], excluded + second[2]


def in_words(partial: Iterable[Partial], limit: int = 5) -> list[str]:
    """A sentence for each gap, with the first task that has it."""
    tasks: dict[str, list[str]] = {}
    for one in partial:
        tasks.setdefault(str(one), []).append(one.task)
    sentences = [
        f"{first} and {len(more):,} more were made from {gap}" if more else f"{first} was made from {gap}"
        for gap, (first, *more) in tasks.items()
    ]
    if rest := sum(map(len, list(tasks.values())[limit:])):
        return [*sentences[:limit], f"Of the others, {rest:,} were made from only some of their parents"]
    return sentences
