"""Lets a live round find out that its tasks are short, and pack those that still wait. See `bundles.py`.

Every task is queued as a job of its own, so long ones lose nothing. A few *scouts* stand at the head of the
queue. They come from all over their sample or window, since a table's first rows say little about its last.

A bundle is the job of its first task, and the jobs of the others count as succeeded. So only tasks that the
same jobs wait for share a bundle.
"""

import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import msgspec

from srmflow.planning.plan import Node, Plan
from srmflow.runners import journal
from srmflow.runners.folder import jobs_ended
from srmflow.runners.policy import bundles
from srmflow.runners.policy.breaker import Running, series_of
from srmflow.storage.atomic_write import atomic_write
from srmflow.worker.result import AttemptResult

_SCOUTS = 16
_FEWEST_TASKS = 4 * _SCOUTS
_FILE = "scouts.json"
_DUE = "packing-due"
"""After how many ended jobs the round looks again. The scripts in `wrappers/` read it."""
_RECENT_BYTES = 2 << 20


@dataclass(frozen=True, kw_only=True)
class Scouting:
    """What a round knows of one sample or window, whose length its plan did not know."""

    scouts: Sequence[str]
    """Those that have not finished."""
    alike: Sequence[Sequence[str]]
    """The other tasks that have neither run nor been packed, in lists that may share jobs."""
    time_limit: float
    seconds: float = 0.0
    """The longest that a task has taken."""
    measured: int = 0
    """At least so many tasks have finished."""

    def after(self, results: Sequence[AttemptResult]) -> "Scouting":
        finished = {result.task for result in results if result.status == "done" and result.payload_ran}
        return replace(
            self,
            scouts=[task for task in self.scouts if task not in finished],
            seconds=max([self.seconds, *(result.ended - result.started for result in results)]),
            measured=max(self.measured, len(finished)),
        )

    def without(self, gone: Collection[str]) -> "Scouting":
        return replace(self, alike=[[task for task in tasks if task not in gone] for tasks in self.alike])

    @property
    def may_pack(self) -> bool:
        """Whether its tasks are short, and enough of them are left."""
        return self.size(sum(map(len, self.alike))) > 1

    def size(self, tasks: int) -> int:
        """Bundles stay brief, since a guess sizes them."""
        tasks = min(tasks, bundles.MANY_JOBS)
        return bundles.size(tasks=tasks, seconds=self.seconds, max_jobs=None, time_limit=self.time_limit)

    def bundles_of(self, waiting: Collection[str]) -> Iterator[list[str]]:
        """After N short tasks, one in N may still be long. So no bundle has more than were measured."""
        alike = [[task for task in tasks if task in waiting] for tasks in self.alike]
        size = min(self.size(sum(map(len, alike))), self.measured)
        if size > 1 and not self.scouts:
            for tasks in alike:
                yield from (tasks[start : start + size] for start in range(0, len(tasks) - 1, size))


def sent_ahead(
    plan: Plan, time_limits: Mapping[str, float], alone: Collection[str]
) -> tuple[Plan, dict[str, Scouting]]:
    """The plan with scouts at the head of each series in `time_limits`, if it has tasks enough to pack."""
    if not time_limits:
        return plan, {}
    order, scoutings = list(range(len(plan.nodes))), {}
    for series, alike in _alike(plan.nodes, time_limits, alone).items():
        places = sorted(place for some in alike for place in some)
        if len(places) - len(alike) < _FEWEST_TASKS:
            continue
        scouts = [places[number * (len(places) - 1) // (_SCOUTS - 1)] for number in range(_SCOUTS)]
        for place, old in zip(places, dict.fromkeys([*scouts, *places]), strict=True):
            order[place] = old
        scoutings[series] = Scouting(
            scouts=[plan.nodes[place].tasks[0] for place in scouts],
            alike=[[plan.nodes[place].tasks[0] for place in some if place not in scouts] for some in alike],
            time_limit=time_limits[series],
        )
    moved = {old: place for place, old in enumerate(order)}
    nodes = [plan.nodes[old] for old in order]
    nodes = [node._replace(parents=sorted(moved[parent] for parent in node.parents)) for node in nodes]
    return replace(plan, nodes=nodes), scoutings


def begin(folder: Path, scoutings: Mapping[str, Scouting]) -> None:
    if scoutings:
        _save(folder, scoutings, due=_SCOUTS)


def were_sent(folder: Path) -> bool:
    return (folder / _FILE).exists()


def is_due(folder: Path) -> bool:
    with suppress(FileNotFoundError):
        return jobs_ended(folder) >= int((folder / _DUE).read_text())
    return False


@contextmanager
def look(folder: Path, waiting: Sequence[str], running: Sequence[Running]) -> Iterator[list[list[str]]]:
    """Yields the bundles to make of the tasks that wait for their first start, which are given in order.

    The head of the queue stays as it is, so that each busy slot finds a next job meanwhile. A look asks the
    scheduler for all jobs, so none follows once there is nothing to gain.
    """
    results = defaultdict(list)
    for result in journal.read_journal(folder, _RECENT_BYTES):
        results[series_of(result.task)].append(result)
    saved = msgspec.json.decode((folder / _FILE).read_bytes(), type=dict[str, Scouting])
    scoutings = {series: one.after(results[series]) for series, one in saved.items()}
    slow = {series_of(job.task) for job in running if time.time() - job.started > 2 * bundles.BRIEF}
    behind = set(waiting[len(running) :])
    wanted = [
        tasks for name, one in scoutings.items() if name not in slow for tasks in one.bundles_of(behind)
    ]
    yield wanted
    gone = {*chain(*wanted), *(result.task for some in results.values() for result in some)}
    left = {series: one.without(gone) for series, one in scoutings.items()}
    ended = jobs_ended(folder)
    due = ended + min(max(4, ended // 4), 100)
    _save(folder, {series: one for series, one in left.items() if one.may_pack}, due=due)


def _alike(
    nodes: Sequence[Node], series: Collection[str], alone: Collection[str]
) -> dict[str, list[list[int]]]:
    """The places of the nodes that may be packed, by series and then by their children."""
    children: defaultdict[int, list[int]] = defaultdict(list)
    for place, node in enumerate(nodes):
        for parent in node.parents:
            children[parent].append(place)
    found: dict[str, dict[tuple[int, ...], list[int]]] = {name: {} for name in series}
    for place, node in enumerate(nodes):
        task = node.tasks[0]
        if series_of(task) in found and not node.parents and task not in alone:
            found[series_of(task)].setdefault(tuple(children[place]), []).append(place)
    return {name: list(by_children.values()) for name, by_children in found.items()}


def _save(folder: Path, scoutings: Mapping[str, Scouting], *, due: int) -> None:
    atomic_write(folder / _FILE, msgspec.json.encode(scoutings))
    if scoutings:
        atomic_write(folder / _DUE, f"{due}\n")
    else:
        (folder / _DUE).unlink(missing_ok=True)
