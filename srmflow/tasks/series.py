"""Tasks, and series of tasks that differ only in their number."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from string import Formatter
from typing import NamedTuple

from srmflow.manifest import names
from srmflow.tasks.samples import Sample
from srmflow.tasks.spec import Group, Output

UNNUMBERED = -1
PARTIAL = f"{names.ROOT}/_partial"
"""Where the batches of a step keep their outputs."""


def group_of(task: str) -> str:
    return task.partition("/")[0]


def natural(task: str) -> list[str]:
    """A sort key that puts events/9 before events/10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", task)]


@dataclass(frozen=True, eq=False)
class Series:
    """Tasks that differ only in their number. Planning builds no object for each of a million events."""

    group: Group
    prefix: str
    """The ids without their number."""
    values: Mapping[str, str]
    """The matrix values."""
    numbers: Sequence[int] = (UNNUMBERED,)
    level: int = 0
    """In a step with `batch`: 1 for the batches, 2 and up for merges of merges. 0 is the step itself."""
    sample: Sample | None = None
    """None if it joins several."""

    def __len__(self) -> int:
        return len(self.numbers)

    def __iter__(self) -> Iterator[Task]:
        return (Task(self, number) for number in self.numbers)

    def only(self, numbers: Sequence[int]) -> Series:
        return Series(self.group, self.prefix, self.values, numbers, self.level, self.sample)

    def has(self, number: int) -> bool:
        index = bisect_left(self.numbers, number)
        return index < len(self.numbers) and self.numbers[index] == number

    @property
    def source(self) -> str:
        return self.sample.source if self.sample else "count"

    @property
    def fields(self) -> Mapping[str, str]:
        """The placeholders that all its tasks share."""
        of_sample = self.sample.values if self.sample else {}
        if not (of_sample or self.group.values):
            return self.values
        return {**of_sample, **dict(self.group.values), **self.values}

    def ids(self) -> Sequence[str]:
        return self._ids

    @cached_property
    def _ids(self) -> list[str]:
        prefix = self.prefix
        return [prefix if number == UNNUMBERED else f"{prefix}/{number}" for number in self.numbers]

    def render(self, template: str) -> list[str]:
        """A template for each task. It may have `{event}` and the series' `fields`."""
        parts, fields = [], self.fields
        for text, name, form, _ in Formatter().parse(template):
            parts.append((text + fields.get(name or "", "")).replace("{", "{{").replace("}", "}}"))
            if name == "event":
                parts.append(f"{{0:{form}}}")  # by position, which formats twice as fast
        return list(map("".join(parts).format, self.numbers))

    @property
    def outputs(self) -> tuple[Output, ...]:
        if not self.level:
            return self.group.outputs
        return tuple(
            replace(
                output,
                to=f"{PARTIAL}/{self.prefix}/{{event}}.{index}" + ("/" if output.is_tree else ""),
                temp=False,
            )
            for index, output in enumerate(self.group.outputs)
        )

    def used_by(self, child: Group) -> list[Output]:
        """The outputs that a child works on. A merge takes all of a batch's."""
        return [output for output in self.outputs if self.level or not child.use or output.name in child.use]


class Task(NamedTuple):
    series: Series
    number: int

    @property
    def id(self) -> str:
        return self.series.prefix if self.number == UNNUMBERED else f"{self.series.prefix}/{self.number}"

    @property
    def group(self) -> Group:
        return self.series.group

    def alone(self) -> Series:
        return self.series.only((self.number,))


def id_hint(all_series: Iterable[Series]) -> str:
    return next((f"Ids look like {task.id}." for one in all_series for task in one), "It has no tasks yet.")


def merged(parts: Iterable[Series]) -> list[Series]:
    """One series for each prefix, with the tasks of all its parts."""
    found: dict[str, tuple[Series, set[int]]] = {}
    for part in dict.fromkeys(parts):
        found.setdefault(part.prefix, (part, set()))[1].update(part.numbers)
    return [series.only(sorted(numbers)) for series, numbers in found.values()]
