"""How far a plan has come. Each turn reads this, and only the one that has the lock writes it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import msgspec

from srmflow.planning.plan import Node
from srmflow.runners.batch.queue import Size
from srmflow.storage.atomic_write import atomic_write

STATE = "state.json"
ENDED = "ended"
"""A file in the plan's folder, which says why if the round ended early."""
UNSETTLED, SUCCEEDED, FAILED = range(3)


@dataclass(frozen=True, kw_only=True)
class NodeAttempt:
    """The next try at one of the plan's nodes, or the one that is in the queue."""

    tasks: tuple[str, ...]
    """The node's tasks that are not done yet."""
    number: int = 0
    memory_mb: int = 0
    """0 until it has grown, as is `disk_mb`."""
    disk_mb: int = 0
    time_factor: float = 1.0
    avoid: tuple[str, ...] = ()
    restarts: int = 0
    """The times that it was preempted, which cost no retry."""


@dataclass(kw_only=True)
class Array:
    """Jobs of one group and size, submitted together."""

    id: str = ""
    """Empty unless the scheduler has confirmed it."""
    submitted: float
    size: Size
    count: int
    nodes: dict[int, int]
    """The nodes that have not been judged, by their index in the array."""
    avoiding: bool = False


@dataclass(kw_only=True)
class BatchState:
    outcomes: bytearray
    """For each node UNSETTLED, SUCCEEDED or FAILED."""
    attempts: dict[int, NodeAttempt] = field(default_factory=dict)
    """The attempt of each node that has had one before."""
    arrays: dict[int, Array] = field(default_factory=dict)
    """By their number, which is in their name."""
    arrays_made: int = 0
    moved: dict[str, float] = field(default_factory=dict)
    """When a job of each group last ended. `max_idle` counts from there."""

    capacity: int = 0
    """The jobs that the user had in the queue when the site refused more. 0 if it has not."""
    capacity_found: float = 0.0
    array_size: int = 0
    """The largest array to try, once the site has refused one."""
    longest: dict[str, int] = field(default_factory=dict)
    """The most seconds to ask for, by `Turn.limit_of`, once the site has refused more."""

    followed: list[int] = field(default_factory=list)
    """The arrays that the next steward waits for."""
    timer_due: float = 0.0
    crashes: int = 0
    """Turns in a row that did not come to their end."""

    def save(self, folder: Path) -> None:
        atomic_write(folder / STATE, msgspec.json.encode(self))

    @classmethod
    def load(cls, folder: Path) -> Self:
        return msgspec.json.decode((folder / STATE).read_bytes(), type=cls)

    def attempt(self, nodes: Sequence[Node], node: int) -> NodeAttempt:
        return self.attempts.get(node) or NodeAttempt(tasks=nodes[node].tasks)

    def settle(self, node: int, *, succeeded: bool) -> None:
        self.outcomes[node] = SUCCEEDED if succeeded else FAILED
        self.attempts.pop(node, None)

    def queued(self) -> list[int]:
        return [node for array in self.arrays.values() for node in array.nodes.values()]

    def unblocked(self, nodes: Sequence[Node]) -> Iterator[int]:
        """The nodes that are not in the queue, and whose parents have ended. Parents come first."""
        queued = set(self.queued())
        for index, node in enumerate(nodes):
            is_open = self.outcomes[index] == UNSETTLED and index not in queued
            if is_open and all(self.outcomes[parent] != UNSETTLED for parent in node.parents):
                yield index
