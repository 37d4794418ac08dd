"""A plan: the jobs that would finish a campaign, and the order among them."""

from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from srmflow.campaign.model import Campaign
from srmflow.tasks.needs import to_make_whole, to_remake
from srmflow.tasks.readiness import ALL, upstream_gap
from srmflow.tasks.series import Series, Task
from srmflow.tasks.survey import Survey
from srmflow.tasks.workflow import Workflow


class Node(NamedTuple):
    """One job."""

    group: str
    tasks: tuple[str, ...]
    """More than one in a bundle."""
    parents: Sequence[int] = ()
    """Indices of earlier nodes."""
    tolerant: bool = False
    """It should start once its parents have ended, even if some failed. Its worker applies `min_complete`."""


@dataclass(frozen=True)
class Plan:
    campaign: Campaign
    workflow: Workflow
    survey: Survey | None
    """None if the storage was not asked."""
    missing: Sequence[str]
    """The unfinished tasks, in task order."""
    nodes: Sequence[Node]
    """Jobs for the missing tasks, and for the steps that are done but may gain a parent."""
    remake: Sequence[str] = ()
    """The done tasks that run again, since others need outputs that they dropped."""


def make_plan(
    campaign: Campaign, workflow: Workflow, survey: Survey | None, only: Collection[str] | None = None
) -> Plan:
    missing: list[str] = []
    remake: list[str] = []
    nodes: list[Node] = []
    node_of: dict[str, int] = {}
    again = to_remake(survey, only) if survey else set()
    for series in workflow.series:
        wanted = [
            pair
            for pair in _candidates(series, survey, again)
            if only is None or pair[1] in only or pair[1] in again
        ]
        missing += [task for _, task in wanted if survey is None or task in survey.unfinished]
        remake += [task for _, task in wanted if task in again]
        if series.prefix in workflow.waiting:
            continue
        if series.source == "campaign":
            wanted = [pair for pair in wanted if not upstream_gap(workflow, Task(series, pair[0]))]
        parents = _parents(workflow, series, wanted, node_of)
        tasks = [
            task
            for _, task in wanted
            if survey is None or task in survey.unfinished or task in again or parents[task]
        ]
        for node in _nodes(workflow, series, tasks, parents, campaign.policies[series.group.key].bundle):
            node_of.update(dict.fromkeys(node.tasks, len(nodes)))
            nodes.append(node)
    if survey and survey.files.dormant:
        remake += sorted(to_make_whole(survey, node_of))
    return Plan(campaign, workflow, survey, missing, nodes, remake)


def _candidates(series: Series, survey: Survey | None, again: Container[str]) -> Iterable[tuple[int, str]]:
    pairs = zip(series.numbers, series.ids(), strict=True)
    if survey is None:
        return pairs
    if not series.group.is_events:
        return (pair for pair in pairs if pair[1] not in survey.excluded)
    unfinished = survey.unfinished
    return (pair for pair in pairs if pair[1] in unfinished or pair[1] in again)


def _parents(
    workflow: Workflow, series: Series, wanted: Sequence[tuple[int, str]], node_of: Mapping[str, int]
) -> defaultdict[str, set[int]]:
    """The nodes that each task waits for."""
    parents = defaultdict[str, set[int]](set)
    if not series.group.after:
        return parents
    for number, task in wanted:
        ids = (parent for some in workflow.parents(Task(series, number)) for parent in some.ids())
        parents[task] = {node_of[parent] for parent in ids if parent in node_of}
    return parents


def _nodes(
    workflow: Workflow, series: Series, tasks: Sequence[str], parents: Mapping[str, set[int]], size: int
) -> Iterator[Node]:
    group = series.group
    # Events of one bundle fail one by one, so a step for each event must not wait for all of them.
    by_event = group.per_event and any(parent.group.per_event for parent in workflow.counted(series))
    for start in range(0, len(tasks), size):
        bundle = tuple(tasks[start : start + size])
        waits_for = sorted(set().union(*(parents[task] for task in bundle))) if group.after else ()
        yield Node(group.key, bundle, waits_for, group.min_complete != ALL or by_event)
