"""The campaigns, what lies on the storage, and who is at work."""

import random
from dataclasses import dataclass, replace
from functools import cache

from simulation.disk import ROOT
from srmflow.tasks.ledger import Ledger, projected
from srmflow.tasks.samples import Sample
from srmflow.tasks.spec import EVENTS, Group, Output, Spec
from srmflow.tasks.workflow import Workflow


def _group(name: str, outputs: str, after: str = "", use: str = "") -> Group:
    """An output called `raw` is the one to drop."""
    made = tuple(Output(one, f"out/{name}.{{event}}.{one}", temp=one == "raw") for one in outputs.split())
    return Group(
        name, ("payload",), made, code="c2", code_1="c1", after=(*after.split(),), use=(*use.split(),)
    )


_EVENTS, _ONE = _group(EVENTS, "raw kept"), _group("one", "kept", EVENTS, "raw")
SHAPES = {
    "one reader": (_EVENTS, _ONE),
    "two readers": (_EVENTS, _ONE, _group("two", "kept", EVENTS)),
    "bystander": (_EVENTS, _ONE, _group("two", "kept", EVENTS, "kept")),
    "nothing kept": (_group(EVENTS, "raw"), _ONE),
    "two levels": (
        _EVENTS,
        _group("one", "raw", EVENTS, "raw"),
        _group("two", "raw", EVENTS, "raw"),
        _group("last", "kept", "one two"),
    ),
}
STARTS = ("empty", "produced", "format 1", "half read", "spent", "dropped", "needed again", "only marked")


@dataclass(frozen=True)
class Chain:
    cast: tuple[str, ...]
    """Each is a role in `actors.ROLES`."""
    site: str = "replaces"
    start: str = "produced"
    shape: str = "two readers"
    temp: bool = True
    """Otherwise only `drop` deletes."""
    repeats: bool = True
    """The same inputs give the same bytes. Otherwise only the sizes are the same."""


@cache
def workflow_of(shape: str, temp: bool) -> Workflow:
    groups = tuple(
        replace(group, outputs=tuple(replace(one, temp=one.temp and temp) for one in group.outputs))
        for group in SHAPES[shape]
    )
    spec = Spec("simulation", ROOT, groups, samples=(Sample(count=1),))
    ledger = projected(Ledger(), spec)
    return Workflow(spec, replace(ledger, provisional=False, stored=ledger.given))


def sampled(source: random.Random) -> Chain:
    shape = source.choices(list(SHAPES), (4, 4, 2, 2, 1))[0]
    temp = source.random() < 0.6
    jobs = [f"job {group.name}" for group in SHAPES[shape]]
    commands = ("run", "drop", "plan", "redo events", "redo reader", "repair", "clean")
    cast = source.choices(jobs, k=source.choice((1, 2, 2, 3))) + ["drop"] * (not temp)
    cast += source.choices(commands, (3, 1, 3, 1, 2, 2, 1), k=source.choice((1, 1, 2)))
    source.shuffle(cast)
    return Chain(
        tuple(cast),
        source.choices(("replaces", "refuses", "no rename", "no checksums"), (10, 6, 3, 1))[0],
        source.choices(STARTS, (1, 3, 2, 4, 5, 1, 5, 3))[0],
        shape,
        temp,
        source.random() < 0.6,
    )
