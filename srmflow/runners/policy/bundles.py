"""Packs short tasks into bundles, where the campaign sets no `bundle`. A job costs a scheduler seconds."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from srmflow.campaign.model import Policy
from srmflow.planning.plan import Node, Plan
from srmflow.runners import journal
from srmflow.runners.base import Runner
from srmflow.runners.folder import plan_folders
from srmflow.runners.policy.breaker import is_failure, series_of
from srmflow.tasks.spec import Group
from srmflow.worker.causes import CAUSES
from srmflow.worker.result import AttemptResult

_EVIDENCE = 3
"""How many tasks of a sample or window must have finished before others are packed."""
_FEWEST_JOBS = 16
MANY_JOBS = 1000
BRIEF, _LONGEST = 30.0, 600.0
"""Seconds. A pool takes longer than the first to match a job, so no free slot would have been quicker."""
_LARGEST = 100
_RECENT_PLANS, _RECENT_BYTES = 5, 1 << 20
_OF_ONE_JOB = re.compile(r"(?i)\{\w|\$\((cluster|job)|\$random|transfer_output")
"""Submit commands that tell one task's job from another's."""


def size(*, tasks: int, seconds: float, max_jobs: int | None, time_limit: float) -> int:
    """The tasks for each job, if each takes up to `seconds`.

    A bundle is brief, unless there are jobs enough to fill the queue. It uses at most half of the time limit.
    """
    seconds = max(seconds, 1e-3)
    wanted = max(BRIEF / seconds, tasks / (max_jobs or MANY_JOBS))
    longest = min(_LONGEST, time_limit / 2)
    return max(1, int(min(wanted, longest / seconds, tasks / _FEWEST_JOBS, _LARGEST)))


class Packing(NamedTuple):
    plan: Plan
    bundles: list[Sequence[str]]
    """Those that are new."""
    unmeasured: dict[str, float]
    """The samples and windows that could be packed if their length were known, with their time limits."""
    alone: set[str]
    """The tasks that keep their jobs."""


def packed(plan: Plan, runner: Runner, alone: Collection[str]) -> Packing:
    """Pack by the times of earlier plans. A task that is `alone`, or has failed before, keeps its job."""
    folders = [folder for folder in plan_folders(plan.campaign) if (folder / journal.JOURNAL).exists()]
    results = [
        one for folder in folders[-_RECENT_PLANS:] for one in journal.read_journal(folder, _RECENT_BYTES)
    ]
    alone = {*alone, *(one.task for one in results if is_failure(one))}
    seconds, planned = _seconds(plan, results), Counter(series_of(node.tasks[0]) for node in plan.nodes)
    sizes, unmeasured = {}, {}
    for series in plan.workflow.series:
        name, group, policy = series.prefix, series.group, plan.campaign.policies[series.group.key]
        if planned[name] < 2 * _FEWEST_JOBS or not _may_pack(group, policy):
            continue
        limit = min(runner.time_limit(policy) or policy.max_runtime, policy.max_runtime)
        if len(seconds[name]) < _EVIDENCE:
            unmeasured[name] = limit
        else:
            longest = max(seconds[name])
            sizes[name] = size(
                tasks=planned[name], seconds=longest, max_jobs=policy.max_jobs, time_limit=limit
            )
    nodes = _merged(plan.nodes, sizes, alone) if sizes else plan.nodes
    new = [node.tasks for node in nodes if len(node.tasks) > 1 and series_of(node.tasks[0]) in sizes]
    return Packing(replace(plan, nodes=nodes), list(new), unmeasured, alone)


def left_behind(bundles: Iterable[Sequence[str]], results: Sequence[AttemptResult]) -> set[str]:
    """Tasks with no verdict of their own: their job ended over another task, or nobody knows over which."""
    last = {result.task: result for result in results}
    return {
        task
        for tasks in bundles
        if any(task in last and last[task].status == "failed" for task in tasks)
        for task in tasks
        if task not in last or (last[task].phase == "scheduler" and not CAUSES[last[task].cause].permanent)
    }


def _seconds(plan: Plan, results: Sequence[AttemptResult]) -> defaultdict[str, list[float]]:
    """How long the tasks of each sample or window took with today's code."""
    seconds = defaultdict[str, list[float]](list)
    done, stale = (plan.survey.done, set(plan.survey.stale)) if plan.survey else ({}, set())
    for result in {one.task: one for one in results if one.status == "done"}.values():
        if result.payload_ran and result.task in done and result.task not in stale:
            seconds[series_of(result.task)].append(result.ended - result.started)
    return seconds


def _may_pack(group: Group, policy: Policy) -> bool:
    if not (policy.packs and group.per_event) or group.checkpoint:
        return False
    return not any(_OF_ONE_JOB.search(f"{key}={value}") for key, value in policy.condor.items())


def _merged(nodes: Sequence[Node], sizes: Mapping[str, int], alone: Collection[str]) -> list[Node]:
    merged: list[Node] = []
    new_index: list[int] = []
    filling = None  # the series whose tasks may still join the last node
    for node in nodes:
        series = None if node.tasks[0] in alone else series_of(node.tasks[0])
        tasks, parents = node.tasks, {new_index[parent] for parent in node.parents}
        if series and series == filling and len(merged[-1].tasks) < sizes.get(series, 1):
            last = merged.pop()
            tasks, parents = last.tasks + tasks, {*last.parents, *parents}
        filling = series
        new_index.append(len(merged))
        merged.append(node._replace(tasks=tasks, parents=sorted(parents)))
    return merged
