"""The graph of a campaign's tasks."""

from __future__ import annotations

import itertools
import math
from bisect import bisect_left, bisect_right
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from string import Formatter
from typing import NamedTuple

from srmflow.errors import UsageError
from srmflow.manifest import formats
from srmflow.manifest.layout import Target
from srmflow.tasks import older_codes
from srmflow.tasks.ledger import Ledger
from srmflow.tasks.paths import source_path
from srmflow.tasks.samples import EVENTS, Feed, Growth, Member, Sample, feed_key
from srmflow.tasks.seeds import step_seed
from srmflow.tasks.series import UNNUMBERED, Series, Task, id_hint
from srmflow.tasks.spec import Input, Output, Spec
from srmflow.tasks.windows import SeriesIndex, windows_of


def placeholders(template: str) -> set[str]:
    return {name for _, name, _, _ in Formatter().parse(template) if name is not None}


class EventList(NamedTuple):
    """The events of a sample that has a list."""

    numbers: Sequence[int]
    """Those that still have a member."""
    members: Sequence[list[Member]]
    """By number."""


def _event_list(ledger: Ledger, sample: Sample) -> EventList:
    members = ledger.shares(sample).events
    return EventList([number for number, some in enumerate(members) if some], members)


class Workflow:
    def __init__(self, spec: Spec, ledger: Ledger, lists: Mapping[str, EventList] | None = None) -> None:
        """`lists` spares sharing the samples' lists out again."""
        self.spec = older_codes.judged_by(spec, ledger.pins)
        self.ledger = ledger
        self.series: list[Series] = []
        """Parents come before their children."""
        self._parents: dict[str, list[Series]] = {}
        self._starts: dict[str, list[int]] = {}
        self._samples = {sample.name: sample for sample in spec.samples}
        self._combinations: dict[str, str] = {}
        """For each series with a task for each event, where the ledger has its seeds."""
        self.lists = lists or {
            one.name: _event_list(ledger, one) for one in spec.samples if one.source != "count"
        }
        self._lay_out()
        self._by_prefix = {series.prefix: series for series in self.series}

    def _lay_out(self) -> None:
        numbers = {sample.name: self._numbers(sample) for sample in self.spec.samples}
        events = [(one, values) for one in self.spec.samples if numbers[one.name] for values in one.windows()]
        groups = {(group.family, group.window): group for group in self.spec.groups}
        families = {group.family: group for group in self.spec.groups}
        finals = {group.name: SeriesIndex() for group in self.spec.groups}
        for name, index in finals.items():
            for sample, values in events if name == EVENTS else windows_of(families[name], events):
                family = families[sample.group if sample and name == EVENTS else name]
                group = groups[family.family, tuple((key, values[key]) for key, _ in family.window)]
                series = Series(group, "/".join([name, *values.values()]), values, sample=sample)
                if sample and group.per_event:
                    self._combinations[series.prefix] = self._samples[sample.origin].combination(values)
                    growth = self.growth(series)
                    series = series.only(numbers[sample.name][: growth.events if growth else None])
                parents = [
                    one
                    for parent in group.after
                    for one in finals[parent].matching(
                        values, [by for of, by in group.chosen if of == parent]
                    )
                ]
                index.series.append(series)
                self._add(series, parents)

    def _numbers(self, sample: Sample) -> Sequence[int]:
        if sample.source == "count":
            return range(sample.first, sample.first + sample.count)
        return self.lists[sample.name].numbers

    def _add(self, final: Series, parents: list[Series]) -> None:
        level, size = 0, final.group.batch
        while size and (level == 0 or len(parents[0]) > size):
            level += 1
            *starts, total = itertools.accumulate(map(len, parents), initial=0)
            prefix, numbers = f"{final.prefix}/batch{level}", range(math.ceil(total / size))
            batches = Series(final.group, prefix, final.values, numbers, level, final.sample)
            self._starts[prefix] = starts
            self._parents[prefix], parents = parents, [batches]
            self.series.append(batches)
        self._parents[final.prefix] = parents
        self.series.append(final)

    def __len__(self) -> int:
        return sum(map(len, self.series))

    def __iter__(self) -> Iterator[Task]:
        return itertools.chain.from_iterable(self.series)

    def task(self, task_id: str) -> Task:
        prefix, _, leaf = task_id.rpartition("/")
        if (series := self._by_prefix.get(task_id)) and series.numbers[0] == UNNUMBERED:
            return Task(series, UNNUMBERED)
        if (series := self._by_prefix.get(prefix)) and leaf.isdecimal() and series.has(int(leaf)):
            return Task(series, int(leaf))
        raise UsageError(f"the campaign has no task {task_id!r}", id_hint(self.series))

    def parents(self, task: Task) -> list[Series]:
        """The direct parents, in task order."""
        parents = self._parents[task.series.prefix]
        if task.series.level:
            size = task.group.batch
            return _slice(parents, self._starts[task.series.prefix], task.number * size, size)
        if task.group.per_event:
            return [series.only((task.number,)) if series.group.per_event else series for series in parents]
        return parents

    def children(self, task: Task) -> Iterator[Series]:
        """The inverse of `parents`."""
        for child, index in self._children.get(task.series.prefix, ()):
            if child.level:
                numbers = self._by_prefix[task.series.prefix].numbers
                position = self._starts[child.prefix][index] + bisect_left(numbers, task.number)
                yield child.only((position // child.group.batch,))
            else:
                yield child.only((task.number,)) if child.group.per_event and task.group.per_event else child

    @cached_property
    def _children(self) -> dict[str, list[tuple[Series, int]]]:
        children: dict[str, list[tuple[Series, int]]] = {}
        for child in self.series:
            for index, parent in enumerate(self._parents[child.prefix]):
                children.setdefault(parent.prefix, []).append((child, index))
        return children

    def counted(self, series: Series) -> list[Series]:
        """What `min_complete` counts: the parents, looking through the batches of the series' own step."""
        parents = self._parents[series.prefix]
        return self.counted(parents[0]) if parents and parents[0].level else parents

    def growth(self, series: Series) -> Growth | None:
        """How far `until` has come, for its events, their variations and the steps for each of them."""
        if series.sample is None or (combination := self._combinations.get(series.prefix)) is None:
            return None
        return self._samples[series.sample.origin].growth.get(combination)

    @cached_property
    def waiting(self) -> dict[str, str]:
        """The series that wait since events before them may still grow, each with those events' prefix."""
        growing: dict[str, str] = {}
        waiting: dict[str, str] = {}
        for series in self.series:
            parents = [parent.prefix for parent in self._parents[series.prefix]]
            causes = waiting if series.group.per_event else ChainMap(waiting, growing)
            if cause := next((causes[parent] for parent in parents if parent in causes), None):
                waiting[series.prefix] = cause
            elif (growth := self.growth(series)) and growth.is_open:
                growing[series.prefix] = next(
                    (growing[one] for one in parents if one in growing), series.prefix
                )
        return waiting

    def listed(self, task: Task) -> list[Member]:
        """An event's share of the list, without what has since been taken out of the list."""
        sample = task.series.sample
        is_listed = sample and sample.source != "count" and task.group.is_events
        return self.lists[sample.name].members[task.number] if sample and is_listed else []

    def feeds(self, task: Task) -> list[Feed | None]:
        """For an event that reads another campaign, what that holds for each entry."""
        sample = task.series.sample
        if not (sample and sample.upstream):
            return []
        return [sample.feeds.get(feed_key(member)) for member in self.listed(task)]

    def listed_files(self, task: Task) -> list[str]:
        """The addresses of the files of the list that an event works on."""
        return [url for mirrors in self.listed_mirrors(task) for url in mirrors]

    def listed_mirrors(self, task: Task) -> list[tuple[str, ...]]:
        """The same, file by file. Only Rucio knows several for one."""
        if (sample := task.series.sample) and sample.rucio:
            known = map(sample.rucio_files.get, (member["file"] for member in self.listed(task)))
            return [file.mirrors if file else () for file in known]
        if task.series.source == "files":
            return [(member["file"],) for member in self.listed(task)]
        return [(feed.url,) for feed in self.feeds(task) if feed and not feed.absent]

    def is_uniform(self, series: Series) -> bool:
        """Whether all the events of a series depend on the same."""
        if series.prefix in self.spec.transferred:
            return False
        parents = self._parents[series.prefix]
        return series.source == "count" and not any(parent.group.per_event for parent in parents)

    def is_shared(self, series: Series, declared: Input) -> bool:
        """Whether all the tasks of a series get an input from the same place."""
        return placeholders("".join(declared.sources)) <= series.fields.keys()

    def event_seed(self, task: Task) -> int:
        """The seed of an event, or of the event that a step's task is for."""
        return self.ledger.seed(self._combinations[task.series.prefix], task.number)

    def seed(self, task: Task) -> int | None:
        if not task.group.per_event:
            return None
        scan = [task.series.values[key] for key, _ in task.group.matrix]
        if task.group.is_events or not (scan or formats.numbered(self.ledger.first_format).step_seeds):
            return self.event_seed(task)
        return step_seed(self.event_seed(task), "/".join([task.group.name, *scan]))

    def values(self, task: Task) -> dict[str, str]:
        """The placeholders that the user has named: of the matrix, of `values`, and a table's columns."""
        sample = task.series.sample
        if task.group.per_event and sample and sample.source == "table" and sample.per_job == 1:
            return {**task.series.fields, **self.lists[sample.name].members[task.number][0]}
        return dict(task.series.fields)

    def fields(self, task: Task) -> dict[str, object]:
        """The values of all a task's placeholders. Earlier releases let users name one `event_seed`."""
        own: dict[str, object] = {"event": task.number}
        if task.group.per_event:
            own |= {"seed": self.seed(task), "event_seed": self.event_seed(task)}
        return own | self.values(task)

    def render(self, series: Series, template: str) -> list[str]:
        """A template for each task of a series."""
        if not (fields := placeholders(template)):
            return [template.format()] * len(series)
        if fields <= {"event", *series.fields}:
            return series.render(template)
        return [template.format_map(self.fields(task)) for task in series]

    def targets(self, task: Task) -> list[Target]:
        fields = self.fields(task)
        return [output.filled(fields).target for output in task.series.outputs]

    def used(self, task: Task, parent: Task) -> list[Output]:
        """The outputs of a parent that a task works on."""
        fields = self.fields(parent)
        return [output.filled(fields) for output in parent.series.used_by(task.group)]

    def inputs(self, task: Task) -> list[Input]:
        """The declared inputs, with their sources as `Store` paths."""
        fields = self.fields(task)
        return [
            Input(
                item.name.format_map(fields),
                tuple(source_path(source.format_map(fields)) for source in item.sources),
            )
            for item in task.group.inputs
        ]


def _slice(parents: Sequence[Series], starts: Sequence[int], start: int, count: int) -> list[Series]:
    """`count` tasks from `start` on. `starts` has the position of each series' first task."""
    indices = range(bisect_right(starts, start) - 1, bisect_left(starts, start + count))
    return [
        parents[index].only(
            parents[index].numbers[max(start - starts[index], 0) : start + count - starts[index]]
        )
        for index in indices
    ]
