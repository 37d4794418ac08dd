"""The graph of a campaign's tasks."""

from __future__ import annotations

import itertools
import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from string import Formatter

from srmflow.errors import UsageError
from srmflow.manifest.layout import Target
from srmflow.tasks.ledger import Ledger
from srmflow.tasks.members import key, match
from srmflow.tasks.paths import source_path
from srmflow.tasks.series import UNNUMBERED, Series, Task
from srmflow.tasks.spec import Group, Input, Member, Output, Spec


def placeholders(template: str) -> set[str]:
    return {name for _, name, _, _ in Formatter().parse(template) if name is not None}


def _of_number(template: str, values: Mapping[str, str]) -> str:
    """With the values filled in and `{event}` positional, which formats twice as fast."""
    parts = []
    for text, name, form, _ in Formatter().parse(template):
        parts.append((text + values.get(name or "", "")).replace("{", "{{").replace("}", "}}"))
        if name == "event":
            parts.append(f"{{0:{form}}}")
    return "".join(parts)


class Workflow:
    def __init__(self, spec: Spec, ledger: Ledger) -> None:
        self.spec = spec
        self.ledger = ledger
        self.series: list[Series] = []
        """Parents come before their children."""
        self._parents: dict[str, list[Series]] = {}
        self._starts: dict[str, list[int]] = {}
        listed, _ = match(ledger.chunks, spec.members)
        self._members = [list(filter(None, map(listed.get, map(key, chunk)))) for chunk in ledger.chunks]
        self._numbers: Sequence[int] = range(spec.first, spec.first + spec.count)
        if spec.source != "count":
            self._numbers = [number for number, members in enumerate(self._members) if members]
        for group in spec.groups:
            candidates = [self._by_values(name, group.per) for name in group.after]
            for combination in itertools.product(*(spec.matrix[name] for name in group.per)):
                values = dict(zip(group.per, combination))
                parents = [one for keys, found in candidates for one in found[tuple(map(values.get, keys))]]
                self._add(group, values, parents)
        self._by_prefix = {series.prefix: series for series in self.series}

    def _by_values(
        self, name: str, per: Sequence[str]
    ) -> tuple[list[str], dict[tuple[str | None, ...], list[Series]]]:
        """The keys in `per` that split the group `name` too, and its series by their values for those."""
        finals = [series for series in self.series if series.group.name == name and not series.level]
        keys = [word for word in per if word in finals[0].values]
        found: dict[tuple[str | None, ...], list[Series]] = {}
        for series in finals:
            found.setdefault(tuple(map(series.values.get, keys)), []).append(series)
        return keys, found

    def _add(self, group: Group, values: Mapping[str, str], parents: list[Series]) -> None:
        prefix = "/".join([group.name, *values.values()])
        level = 0
        while group.batch and (level == 0 or len(parents[0]) > group.batch):
            level += 1
            *starts, total = itertools.accumulate(map(len, parents), initial=0)
            count = math.ceil(total / group.batch)
            batches = Series(group, f"{prefix}/batch{level}", values, range(count), level)
            self._starts[batches.prefix] = starts
            self._parents[batches.prefix], parents = parents, [batches]
            self.series.append(batches)
        final = Series(group, prefix, values, self._numbers if group.per_event else (UNNUMBERED,))
        self._parents[prefix] = parents
        self.series.append(final)

    def __len__(self) -> int:
        return sum(map(len, self.series))

    def __iter__(self) -> Iterator[Task]:
        return itertools.chain.from_iterable(self.series)

    def task(self, task_id: str) -> Task:
        prefix, _, leaf = task_id.rpartition("/")
        if (series := self._by_prefix.get(task_id)) and series.numbers[0] == UNNUMBERED:
            return Task(series, UNNUMBERED)
        if (series := self._by_prefix.get(prefix)) and leaf.isdecimal() and int(leaf) in series.numbers:
            return Task(series, int(leaf))
        raise UsageError(f"the campaign has no task {task_id!r}", f"Ids look like {next(iter(self)).id}.")

    def parents(self, task: Task) -> list[Series]:
        """The direct parents, in task order."""
        parents = self._parents[task.series.prefix]
        if task.series.level:
            size = task.group.batch
            return _slice(parents, self._starts[task.series.prefix], task.number * size, size)
        if task.group.per_event:
            return [series.only((task.number,)) if series.group.per_event else series for series in parents]
        return parents

    def sample(self, series: Series) -> list[Series]:
        """What `min_complete` counts: the parents, looking through the batches of the series' own step."""
        parents = self._parents[series.prefix]
        return self.sample(parents[0]) if parents and parents[0].level else parents

    def members(self, event: int) -> list[Member]:
        """An event's share of the list, without what has since been taken out of the list."""
        return self._members[event] if self.spec.source != "count" else []

    def listed(self, task: Task) -> list[Member]:
        """The entries of the list that a task works on."""
        return self.members(task.number) if task.group.is_events else []

    def is_uniform(self, series: Series) -> bool:
        """Whether all the events of a series depend on the same."""
        return self.spec.source == "count" and not any(
            one.group.per_event for one in self._parents[series.prefix]
        )

    def is_shared(self, series: Series, declared: Input) -> bool:
        """Whether all the tasks of a series get an input from the same place."""
        return placeholders("".join(declared.sources)) <= series.values.keys()

    def seed(self, task: Task) -> int | None:
        if not task.group.per_event:
            return None
        return self.ledger.seed("/".join(task.series.values.values()), task.number)

    def fields(self, task: Task) -> dict[str, object]:
        """The values of a task's placeholders."""
        fields: dict[str, object] = {**task.series.values, "event": task.number}
        if task.group.per_event:
            fields["seed"] = self.seed(task)
            if self.spec.source == "table" and self.spec.per_job == 1:
                fields.update(self.members(task.number)[0])
        return fields

    def render(self, series: Series, template: str) -> list[str]:
        """A template for each task of a series."""
        if not (fields := placeholders(template)):
            return [template.format()] * len(series)
        if fields <= {"event", *series.values}:
            return list(map(_of_number(template, series.values).format, series.numbers))
        return [template.format_map(self.fields(task)) for task in series]

    def targets(self, task: Task) -> list[Target]:
        fields = self.fields(task)
        return [output.filled(fields).target for output in task.series.outputs]

    def used(self, task: Task, parent: Task) -> list[Output]:
        """The outputs of a parent that a task works on. A merge takes all of a batch's."""
        use, fields = () if parent.series.level else task.group.use, self.fields(parent)
        return [output.filled(fields) for output in parent.series.outputs if not use or output.name in use]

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

    def listed_files(self, task: Task) -> list[str]:
        """The files of the events list that an event works on."""
        if self.spec.source != "files" or task.group.after:
            return []
        return [member["file"] for member in self.members(task.number)]


def _slice(parents: Sequence[Series], starts: Sequence[int], start: int, count: int) -> list[Series]:
    """`count` tasks from `start` on. `starts` has the position of each series' first task."""
    indices = range(bisect_right(starts, start) - 1, bisect_left(starts, start + count))
    return [
        parents[index].only(
            parents[index].numbers[max(start - starts[index], 0) : start + count - starts[index]]
        )
        for index in indices
    ]
