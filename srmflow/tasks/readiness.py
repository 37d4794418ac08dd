"""Whether a step's task has enough finished parents to run."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence
from typing import NamedTuple

from srmflow.tasks.series import Series, Task
from srmflow.tasks.workflow import Workflow

ALL = "100%"


class Readiness(NamedTuple):
    parents: list[Task]
    """The direct parents that are done."""
    short: str
    """Why the task cannot run yet, or nothing."""


def needed(min_complete: str, total: int) -> int:
    if min_complete.endswith("%"):
        whole, _, decimals = min_complete[:-1].partition(".")
        return -(-int(whole + decimals) * total // int(100 * 10 ** len(decimals)))  # rounded up, exactly
    return min(int(min_complete), total)


class Standing(NamedTuple):
    """The ids of the tasks that are done, and of those that are excluded and so count for nothing."""

    workflow: Workflow
    done: Container[str]
    excluded: Container[str]

    def counts(self, all_series: Iterable[Series]) -> tuple[int, int]:
        """How many of these tasks are done, and how many are not excluded."""
        ids = [task for series in all_series for task in series.ids() if task not in self.excluded]
        return sum(task in self.done for task in ids), len(ids)

    def readiness(self, task: Task) -> Readiness:
        parents = self.workflow.parents(task)
        ready = [parent for series in parents for parent in series if parent.id in self.done]
        if events := self.workflow.waiting.get(task.series.prefix):
            return Readiness(ready, f"{events} is still growing")
        return Readiness(
            ready, upstream_gap(self.workflow, task) or (self._shortfall(task, parents) if parents else "")
        )

    def has_nothing_left(self, task: Task) -> bool:
        """Whether all its parents are excluded or, in a step for each event, one of its own event's is."""
        parents = self.workflow.parents(task)
        own = [series for series in parents if series.group.per_event and task.group.per_event]
        return not self.counts(parents)[1] or any(not self.counts([series])[1] for series in own)

    def _shortfall(self, task: Task, parents: Sequence[Series]) -> str:
        """Why too few parents are done, or nothing. `min_complete` holds for the step, not for each batch."""
        if not task.series.level:
            whole = self.workflow.counted(task.series) if parents[0].level else parents
            if short := self._below(task.group.min_complete, whole):
                return short
        if not parents[0].level:
            return self._below(ALL, parents) if task.group.min_complete == ALL else self._without_input(task)
        batches = [batch for batch in parents[0] if batch.id not in self.excluded]
        if task.group.min_complete != ALL:
            batches = [batch for batch in batches if batch.id in self.done or not self._without_input(batch)]
        if waiting := [batch.id for batch in batches if batch.id not in self.done]:
            return f"{len(waiting):,} of its {len(batches):,} batches are missing, such as {waiting[0]}"
        return self._without_input(task)

    def _below(self, min_complete: str, parents: Sequence[Series]) -> str:
        """Why these parents miss `min_complete`, or nothing. Each name in `after` counts by itself."""
        for name in dict.fromkeys(series.group.name for series in parents):
            done, total = self.counts(series for series in parents if series.group.name == name)
            if done < total and done < (wanted := needed(min_complete, total)):
                return f"{done:,} of its {total:,} parents in {name} are done, and it needs {wanted:,}"
        return ""

    def _without_input(self, task: Task) -> str:
        """Says so if nothing that the task would work on is done, looking through its step's batches."""
        parents = self.workflow.parents(task)
        if parents[0].level:
            has_input = any(not self._without_input(batch) for batch in parents[0])
        else:
            has_input = self.counts(parents)[0] > 0
        return "" if has_input else "none of its parents is done"


def upstream_gap(workflow: Workflow, task: Task) -> str:
    """Why an event that reads another campaign cannot run now, or nothing."""
    for member, feed in zip(workflow.listed(task), workflow.feeds(task)):
        if why := feed.absent if feed else "missing":
            return f"in the campaign that it reads, {member['name']} of {member['task']} is {why}"
    return ""


def series_to_survey(
    workflow: Workflow, tasks: Sequence[Series], *, trusting: bool = True, trust_shared: bool = False
) -> tuple[list[Series], set[str]]:
    """What a worker must survey for some tasks, parents first, and which of these series it takes on trust.

    A parent that all events share may itself descend from all of them. Their jobs take its record as it
    is, or each would list the whole campaign. The planner checks it, and finds them unfinished if it is old.
    With `trust_shared`, that holds for such a step among the `tasks` too. Without `trusting`, for none.
    """
    wanted = {series.prefix: set(series.numbers) for series in tasks}
    traced = {one.prefix for one in tasks if one.group.per_event or one.level or not trust_shared}
    for series in reversed(workflow.series):
        if series.prefix not in traced or not series.group.after:
            continue
        for number in wanted[series.prefix]:
            for parent in workflow.parents(Task(series, number)):
                wanted.setdefault(parent.prefix, set()).update(parent.numbers)
                if parent.group.per_event or not (series.group.per_event and trusting):
                    traced.add(parent.prefix)
    found = [
        series.only(sorted(wanted[series.prefix])) for series in workflow.series if series.prefix in wanted
    ]
    return found, set(wanted) - traced
