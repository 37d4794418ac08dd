"""The parts of one schedule, put together."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

from simulation.cases import SHAPES, Case
from simulation.chance import Chance
from simulation.disk import ROOT, url_of
from simulation.fallback import Fallback
from simulation.oracle import Execution, Oracle
from simulation.site import SITES, TASK
from simulation.stage import Stage
from srmflow.tasks.ledger import Ledger, projected
from srmflow.tasks.samples import Sample
from srmflow.tasks.spec import EVENTS, Group, Spec
from srmflow.tasks.workflow import Workflow


class Snapshot(NamedTuple):
    files: dict[str, bytes]
    executions: dict[int, Execution]
    time: float


@cache
def _workflow(shape: str, listed: bool) -> Workflow:
    spec = Spec(
        "simulation", ROOT, (Group(EVENTS, (), SHAPES[shape]),), samples=(Sample(count=3 if listed else 1),)
    )
    return Workflow(spec, projected(Ledger(), spec))


class World(Stage):
    def __init__(self, case: Case, start: Snapshot, chance: Chance, scratch: Path) -> None:
        super().__init__(case.site, start.files, start.time, chance, scratch)
        self.case = case
        self.succeeded = False
        """Some worker has said that the task is done."""
        self.fallback = Fallback(self.scheduler) if case.fallback else None
        self.parked_first: frozenset[str] = frozenset()
        """The files of the result that was parked at the start."""
        self.unparked = 0
        self.left_parked = False
        """A worker has left its commit to a later one, as a killed one does."""
        self.workflow = _workflow(case.shape, case.listed)
        self.targets = self.workflow.targets(self.workflow.task(TASK))
        in_place = SITES[case.site].rename == "none"
        required = [url_of(one.path) for one in self.targets if not one.optional and one.path[-1] != "/"]
        self.site.leaves_no_file = lambda: bool(required) and not self.disk.find(required[-1])
        self.oracle = Oracle(self.disk, self.reader, self.scheduler, self.targets, in_place)
        self.oracle.executions.update(start.executions)
        self.oracle.observe()

    def changed(self, operation: str, url: str, destroyed: bytes | None) -> None:
        if self.case.shape == "tree":
            self.oracle.strays_allowed = "short listing of outputs" in self.site.faults
        self.oracle.changed(operation, url, destroyed)

    def summary(self) -> str:
        return f"{self.oracle.moments[-1].state.value:8}"
