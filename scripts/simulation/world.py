"""The parts of one schedule, put together."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from simulation.cases import SHAPES, SITES, Case
from simulation.chance import Chance
from simulation.disk import ROOT, Disk
from simulation.oracle import Execution, Oracle
from simulation.scheduler import Scheduler
from simulation.site import TASK, Site
from simulation.stores import PlainStore, SimulatedClock, store_on
from srmflow.tasks.ledger import Ledger, foresee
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
    return Workflow(spec, foresee(Ledger(), spec))


class World:
    def __init__(self, case: Case, start: Snapshot, chance: Chance, scratch: Path) -> None:
        self.case = case
        self.scratch = scratch
        self.succeeded = False
        """Some worker has said that the task is done."""
        self.workflow = _workflow(case.shape, case.listed)
        self.targets = self.workflow.targets(self.workflow.task(TASK))
        self.scheduler = Scheduler(chance, start.time)
        self.disk = Disk(start.files)
        clock, habits = SimulatedClock(self.scheduler), SITES[case.site]
        reader = store_on(self.disk, clock, PlainStore)
        self.oracle = Oracle(self.disk, reader, self.scheduler, self.targets, habits.rename == "none")
        self.oracle.executions.update(start.executions)
        self.site = Site(self.disk, habits, self.scheduler, self._changed)
        self.store = store_on(self.site, clock)

    def _changed(self, operation: str, url: str, destroyed: bytes | None) -> None:
        if self.case.shape == "tree":
            self.oracle.strays_allowed = any(fault.endswith("half") for fault in self.site.faults)
        self.oracle.changed(operation, url, destroyed)

    def narrate(self, say: Callable[[str], None]) -> None:
        start = self.scheduler.now

        def log(text: str) -> None:
            text = text.replace(f"{ROOT}/", "")
            state = self.oracle.moments[-1].state.value
            say(f"{self.scheduler.now - start:8.3f} {state:8} {self.scheduler.current.name:12} {text}")

        self.site.log = log
