"""Which combinations of matrix values a group has tasks for, and which of its parents' go with them."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence

from srmflow.tasks.samples import SAMPLE, Sample
from srmflow.tasks.series import Series
from srmflow.tasks.spec import Group, Pairs

Window = dict[str, str]
"""A value for each matrix key, and for `sample`, in the order of an id."""


def has(values: Mapping[str, str], wanted: Pairs) -> bool:
    """Whether a window has these values. The sample with no name has the empty one."""
    return all(values.get(key, "") == value for key, value in wanted)


def windows_of(
    group: Group, events: Iterable[tuple[Sample, Window]]
) -> Iterator[tuple[Sample | None, Window]]:
    """The sample and values of each of a group's series, from those of the events.

    A series that joins samples has no sample.
    """
    columns = dict(group.matrix)
    scans = [dict(zip(columns, values)) for values in itertools.product(*columns.values())]
    seen = set()
    for (sample, window), scan in itertools.product(events, scans):
        whole = {**window, **scan}
        if group.within and not any(has(whole, wanted) for wanted in group.within):
            continue
        values = {key: whole[key] for key in sorted(whole) if group.per_event or key in group.per}
        if (items := tuple(values.items())) not in seen:
            seen.add(items)
            yield sample if SAMPLE in values or not sample.name else None, values


class SeriesIndex:
    """The series of one name, to be found by the matrix values that they share with a child."""

    def __init__(self) -> None:
        self.series: list[Series] = []
        self._indices: dict[tuple[str, ...], dict[tuple[str, ...], dict[tuple[str, ...], list[int]]]] = {}

    def matching(self, values: Mapping[str, str], chosen: Sequence[Pairs]) -> list[Series]:
        """If any windows are `chosen`, only those."""
        if (index := self._indices.get(tuple(values))) is None:
            index = self._indices[tuple(values)] = {}
            for position, series in enumerate(self.series):
                keys = tuple(key for key in values if key in series.values)
                index.setdefault(keys, {}).setdefault(_at(series.values, keys), []).append(position)
        positions = (position for keys, some in index.items() for position in some.get(_at(values, keys), ()))
        found = (self.series[position] for position in sorted(positions))
        return [one for one in found if not chosen or any(has(one.values, wanted) for wanted in chosen)]


def _at(values: Mapping[str, str], keys: Sequence[str]) -> tuple[str, ...]:
    return tuple(values[key] for key in keys)
