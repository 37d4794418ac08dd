"""What the rounds of one run know of each other, and which tasks the next one takes. See `rounds.py`."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

from srmflow.planning.plan import Plan
from srmflow.storage.atomic_write import atomic_write

_FILE = "run.json"


@dataclass(frozen=True)
class RunState:
    """The state of a run. Each round saves it in its folder, so the newest round has the present one."""

    rounds: Sequence[Path] = ()
    """Their folders, oldest first."""
    chosen: Collection[str] | None = None
    """The tasks that the user named. None for the whole campaign."""
    tried: Collection[str] = field(default_factory=set)
    """Tasks that a round has taken. If they have failed there, the run leaves them."""
    postponed: Collection[str] = field(default_factory=set)
    """Steps that wait for a later round, since several rounds make their parents."""
    bundles: Sequence[Sequence[str]] = ()
    """The bundles that srmflow packed. A task that one left behind gets a job of its own later."""

    @classmethod
    def of(cls, folder: Path) -> Self:
        """The present state of the run that this round belongs to."""
        for file in sorted(folder.parent.glob(f"plan-*/{_FILE}"), reverse=True):
            if file.parent.name < folder.name:
                break
            fields = json.loads(file.read_bytes())
            if folder.name in fields["rounds"]:
                rounds = [folder.with_name(name) for name in fields["rounds"]]
                return cls(**fields | {"rounds": list(filter(Path.exists, rounds))})
        return cls([folder])

    @staticmethod
    def is_saved_in(folder: Path) -> bool:
        return (folder / _FILE).exists()

    @staticmethod
    def discard(folder: Path) -> None:
        """Take the newest round out of its run, since it could not be started."""
        (folder / _FILE).unlink()

    def save(self) -> None:
        fields = vars(self) | {"rounds": [folder.name for folder in self.rounds]}
        atomic_write(self.rounds[-1] / _FILE, json.dumps(fields, default=sorted))


class Division(NamedTuple):
    now: set[str]
    postponed: set[str]


def divide(plan: Plan, *, taken: Collection[str], tried: Collection[str]) -> Division:
    """Which tasks of a plan a new round starts, and which must wait. Live rounds have `taken` some.

    A round knows only its own jobs. So a step waits if another round makes one of its parents, and a step
    that another round has taken is postponed if it gains a parent.
    """
    workflow, division = plan.workflow, Division(set(), set())
    elsewhere: set[str] = set()
    for task in (workflow.task(task) for node in plan.nodes for task in node.tasks):
        parents = [one for series in workflow.parents(task) for one in series.ids()]
        is_new = task.id not in tried or not all(some.isdisjoint(parents) for some in division)
        if task.id in taken:
            elsewhere.add(task.id)
        if not is_new:
            continue
        if task.id in taken or not (elsewhere.isdisjoint(parents) and division.postponed.isdisjoint(parents)):
            division.postponed.add(task.id)
        else:
            division.now.add(task.id)
    return division
