"""The parts of one schedule of a chain, put together."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from simulation.chain.cases import Chain, workflow_of
from simulation.chain.oracle import Execution, Graph, Oracle
from simulation.chance import Chance
from simulation.stage import Stage

_graph = cache(Graph)


class Snapshot(NamedTuple):
    files: dict[str, bytes]
    executions: Sequence[Execution]
    time: float
    remake: Sequence[str] = ()
    """What a plan says that is made now."""


class World(Stage):
    def __init__(self, case: Chain, start: Snapshot, chance: Chance, scratch: Path) -> None:
        super().__init__(case.site, start.files, start.time, chance, scratch)
        self.case = case
        self.remake = start.remake
        self.all_ran = False
        """No job of the last run failed."""
        self.graph = _graph(workflow_of(case.shape, case.temp))
        self.oracle = Oracle(self, self.graph, start.executions)
        self.oracle.start()

    def changed(self, operation: str, url: str, destroyed: bytes | None) -> None:
        self.oracle.changed(operation, url, destroyed)

    def summary(self) -> str:
        """A letter for each task: done, done with a `d`ropped output, or neither."""
        done = self.oracle.moments[-1].done
        return "".join("-" if t not in done else "d" if done[t].dropped else "D" for t in self.graph.targets)
