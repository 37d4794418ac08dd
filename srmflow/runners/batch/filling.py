"""The second half of a turn: it submits the jobs that may start, as far as the site lets it.

No command tells every limit of a site. So a refusal teaches the limit, and costs no retry.
"""

import math
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from srmflow.runners.base import JobRemoval
from srmflow.runners.batch import arrays, judging
from srmflow.runners.batch.arrays import ArrayFolder
from srmflow.runners.batch.queue import ArrayRequest, Size, SubmitRefused
from srmflow.runners.batch.state import SUCCEEDED, Array
from srmflow.runners.batch.turn import Turn, array_name
from srmflow.runners.folder import log_file
from srmflow.runners.policy import breaker, timing
from srmflow.runners.tape.recall import RecallState
from srmflow.worker.stagger import OUTCOMES

_PARTS = 4
"""The queue is filled in so many arrays, so that it is topped up while the others run."""
_FOR_STEWARDS = 2
_CAPACITY_SECONDS = 3600
"""How long a limit on jobs is believed. It may have been that of a whole group of users."""


class Kind(NamedTuple):
    """What the jobs of one array have in common."""

    group: str
    options: int
    """An index of `GroupRules.options`."""
    size: Size
    is_retry: bool


def ready_nodes(turn: Turn, tape: RecallState) -> list[int]:
    """The nodes that may start now. Those that never can are marked as failed."""
    state, stopped_series, ready = turn.state, breaker.stopped_series(turn.folder), []
    for index in state.unblocked(turn.order.nodes):
        node = turn.order.nodes[index]
        gate = tape.gate(node.tasks)
        has_parents = node.tolerant or all(state.outcomes[parent] == SUCCEEDED for parent in node.parents)
        if gate == "failed" or not has_parents or turn.is_withdrawn(index, stopped_series):
            state.settle(index, succeeded=False)
        elif gate == "open":
            ready.append(index)
    return ready


class Filling:
    def __init__(self, turn: Turn, *, strict: bool = False) -> None:
        """If `strict`, a request that the site refuses is an error, and otherwise a failure of its tasks."""
        self._turn, self._state, self._strict = turn, turn.state, strict
        self._in_queue = sum(job.state != "ended" for job in turn.jobs)
        self._of_family = Counter(turn.rules(node).family for node in turn.state.queued())
        self._probe: int | None = None
        """Once the site has refused more jobs, the size of the next array to try."""
        if turn.now - self._state.capacity_found > _CAPACITY_SECONDS:
            self._state.capacity = 0

    def fill(self, ready: Sequence[int]) -> None:
        """Submit the ready nodes. Retries and later steps go first, so that they do not wait for the end."""
        kinds: defaultdict[Kind, list[int]] = defaultdict(list)
        for node in ready:
            kinds[self._kind(node)].append(node)
        for kind, nodes in sorted(
            kinds.items(), key=lambda item: (not item[0].is_retry, not self._is_step(item[1][0]))
        ):
            while nodes and (count := self._next_count(kind, len(nodes))):
                del nodes[: self._try(kind, nodes[:count])]
        if self._probe is not None:
            self._state.capacity = max(1, sum(job.state != "ended" for job in self._turn.queue.poll()))
            self._state.capacity_found = self._turn.now
        self._turn.commit()

    def _is_step(self, node: int) -> bool:
        return bool(self._turn.order.nodes[node].parents)

    def _kind(self, node: int) -> Kind:
        attempt, rules = self._state.attempt(self._turn.order.nodes, node), self._turn.rules(node)
        options = self._turn.options_index(node)
        return Kind(
            self._turn.order.nodes[node].group, options, judging.size_of(attempt, rules), attempt.number > 0
        )

    def _next_count(self, kind: Kind, waiting: int) -> int:
        """The size of the next array, or 0 if there is no room for one that is worth a call."""
        rules, state = self._turn.order.rules[kind.group], self._state
        count = min(waiting, state.array_size or rules.sites[0].array_size)
        if rules.max_jobs:
            count = min(count, rules.max_jobs - self._of_family[rules.family], math.ceil(rules.max_jobs / 2))
        if self._probe is not None:
            return min(count, self._probe) if self._probe * _PARTS**2 >= self._in_queue else 0
        room = rules.sites[0].queued_jobs - self._of_family.total()
        if state.capacity and self._of_family.total():  # with none of ours queued, nothing would make room
            usable = state.capacity - _FOR_STEWARDS
            count, room = min(count, max(1, usable // _PARTS)), min(room, usable - self._in_queue)
        elif state.capacity:
            count = min(count, max(1, state.capacity // _PARTS))
        return max(0, min(count, room)) if room * 2 >= count else 0

    def _try(self, kind: Kind, nodes: Sequence[int]) -> int:
        """Submit one array, and return how many nodes are dealt with: none if there were too many."""
        limit = self._turn.limit_of(nodes[0])
        longest = self._state.longest.get(limit) or kind.size.seconds
        size, avoid = replace(kind.size, seconds=min(kind.size.seconds, longest)), self._to_avoid(kind, nodes)
        first: SubmitRefused | None = None
        while True:
            try:
                self._submit(kind, nodes, size, avoid)
            except SubmitRefused as refusal:
                first = first or refusal
                if refusal.objection == "host":
                    raise
                if refusal.objection == "jobs":
                    self._probe = len(nodes) // 2
                    return 0
                if refusal.objection == "array" and len(nodes) > 1:
                    self._state.array_size = len(nodes) // 2
                    return 0
                if refusal.objection == "time" and (less := self._turn.shorter(size.seconds)):
                    size = replace(size, seconds=less)
                elif avoid:
                    avoid = []
                else:
                    return self._give_up(nodes, size, first)
            else:
                if size.seconds < min(kind.size.seconds, longest):
                    self._state.longest[limit] = size.seconds
                return len(nodes)

    def _give_up(self, nodes: Sequence[int], size: Size, refusal: SubmitRefused) -> int:
        if self._strict:
            raise refusal
        for node in nodes:
            self._turn.fail(
                node,
                JobRemoval("submit", f"{self._turn.queue.title} refused the job: {refusal.message}"),
                size,
            )
        return len(nodes)

    def _to_avoid(self, kind: Kind, nodes: Sequence[int]) -> list[str]:
        """The machines that have failed these jobs, or else the latest ones, while others remain."""
        failed = [self._state.attempts[node].avoid for node in nodes if node in self._state.attempts]
        for hosts in ({host for some in failed for host in some}, {some[-1] for some in failed if some}):
            if len(hosts) < self._turn.order.rules[kind.group].sites[kind.options].machines:
                return sorted(hosts)
        return []

    def _submit(self, kind: Kind, nodes: Sequence[int], size: Size, avoid: Sequence[str]) -> None:
        """Submit an array. It is put on record first, so that no fault leaves unknown jobs."""
        turn, state = self._turn, self._state
        number = state.arrays_made = state.arrays_made + 1
        folder = ArrayFolder(turn.folder, number)
        folder.write(self._lines(kind, nodes, size))
        array = Array(
            submitted=turn.now,
            size=size,
            count=len(nodes),
            nodes=dict(enumerate(nodes)),
            avoiding=bool(avoid),
        )
        state.arrays[number] = array
        turn.save()
        request = ArrayRequest(
            name=array_name(turn.order.prefix, number),
            script=arrays.script(turn.folder, "job", str(number)),
            output=folder.output,
            size=size,
            options=turn.order.rules[kind.group].options[kind.options],
            count=len(nodes),
            avoid=avoid,
        )
        try:
            array.id = turn.queue.submit(request)
        except SubmitRefused:
            del state.arrays[number]
            turn.save()
            folder.remove()
            raise
        self._in_queue += len(nodes)
        self._of_family[self._turn.order.rules[kind.group].family] += len(nodes)

    def _lines(self, kind: Kind, nodes: Sequence[int], size: Size) -> Iterator[str]:
        """For `wrappers/srmflow-batch`: place, stagger, the log's name and the worker's arguments."""
        turn, rules = self._turn, self._turn.order.rules[kind.group]
        ahead = self._of_family.total()
        spread = timing.stagger(ahead + len(nodes), turn.order.starts_per_second)
        stagger = f"{spread:.3f}" if spread else "0"
        options = ["--trial"] if turn.order.trial else []
        if rules.requeue_after is not None and (
            limits := [s for s in (rules.requeue_after, timing.RUN_SHARE * size.seconds) if s]
        ):
            options += ["--requeue-after", f"{min(limits):.3f}"]
        for place, node in enumerate(nodes, os.path.getsize(turn.folder / OUTCOMES) + ahead):
            attempt = self._state.attempt(turn.order.nodes, node)
            log = log_file(turn.folder, attempt.tasks[0], attempt.number).name
            own = [
                "--attempt",
                str(attempt.number),
                "--max-runtime",
                f"{rules.max_runtime * attempt.time_factor:.3f}",
            ]
            yield " ".join([str(place), stagger, log, *own, *options, *attempt.tasks])
