"""What a schedule is about: the task, the storage, what lies there, and who is at work."""

import random
from dataclasses import dataclass, field, replace

from simulation.chain.cases import Chain
from simulation.chance import Question
from simulation.site import OBJECT_SITES, SITES
from srmflow.tasks.spec import Output

SHAPES = {
    "one file": (Output("a", "out/{event}.a"),),
    "two files": (Output("a", "out/{event}.a"), Output("b", "out/{event}.b")),
    "two folders": (Output("a", "out/{event}.a"), Output("b", "more/{event}.b")),
    "optional": (Output("a", "out/{event}.a"), Output("b", "out/{event}.b", optional=True)),
    "tree": (Output("tree/", "out/{event}/"),),
}
FORMAT_1 = ("done in format 1", "redone in format 1", "lost in format 1", "unplaced in format 1")
STARTS = ("empty", "old files", "done", "redone", "lost", "truncated", "unplaced", *FORMAT_1)


@dataclass(frozen=True)
class Case:
    cast: tuple[str, ...]
    """Each is a role in `actors.ROLES`."""
    site: str = "replaces"
    start: str = "empty"
    shape: str = "two files"
    content: str = "equal sizes"
    """What two executions write: `equal sizes`, `equal bytes` or `other sizes`."""
    listed: bool = False
    """The campaign has enough other events for the planner to list folders."""
    fallback: str = ""
    """Workers may park their results on one that is `empty` at the start, or has one `parked`."""
    neighbour: str = ""
    """Another event of a `listed` campaign is done, and `older` or `newer` than what the task starts with."""


def sampled(source: random.Random) -> Case:
    workers = source.choices(("worker", "newer code"), (9, 1), k=source.choice((2, 2, 3)))
    others = source.choices(("plan", "redo", "repair", "clean"), (3, 3, 2, 1), k=source.choice((0, 1, 1, 2)))
    cast = workers + others
    source.shuffle(cast)
    case = Case(
        tuple(cast),
        source.choices([site for site in SITES if site not in OBJECT_SITES], (48, 30, 9, 6, 3, 1))[0],
        source.choices(STARTS, (70, 30, 10, 22, 10, 15, 18, 5, 8, 5, 6))[0],
        source.choices(list(SHAPES), (1, 4, 2, 2, 1))[0],
        source.choices(("equal sizes", "equal bytes", "other sizes"), (8, 1, 1))[0],
        source.random() < 0.5,
    )
    return replace(case, neighbour=source.choice(("", "older", "newer"))) if case.listed else case


def sampled_with_fallback(source: random.Random) -> Case:
    case = sampled(source)
    cast = tuple(
        source.choice((role, role, "newer code")) if role == "worker" else role for role in case.cast
    )
    return replace(case, cast=cast, fallback=source.choice(("empty", "parked", "parked")))


def sampled_on_objects(source: random.Random) -> Case:
    """No release before format 3 could reach S3, and a commit there has no renames to lack."""
    case = sampled(source)
    start = case.start.partition(" in ")[0].replace("unplaced", "lost")
    return replace(case, site=source.choice(OBJECT_SITES), start=start)


@dataclass(frozen=True)
class Small:
    """A case that is run in every way that has at most `depth` deviations of the kinds `asked`."""

    case: Case | Chain
    depth: int
    asked: frozenset[Question] = field(default=frozenset(Question))


_CHAINS = {
    "drop/plan": Chain(("plan", "drop"), start="spent", shape="one reader", temp=False),
    "drop/producer": Chain(("job events", "drop"), start="spent", shape="one reader", temp=False),
    "temp/bystander": Chain(("job two", "job one"), shape="bystander"),
    "temp/no rename": Chain(("job two",), "no rename", "half read"),
    "remake/no rename": Chain((), "no rename", "needed again", repeats=False),
    "remake/two levels": Chain((), start="needed again", shape="two levels"),
}


def _small_cases() -> dict[str, Small]:
    turns = frozenset({Question.PAUSE_BEFORE_CHANGE, Question.KILL})
    bad_listings = frozenset({Question.LISTING, Question.CUT, Question.VANISH})
    found = {}
    for site in ("replaces", "refuses", "no rename"):
        for start in ("empty", "old files", "redone"):
            found[f"alone/{site}/{start}"] = Small(Case(("worker",), site, start), 1)
        found[f"pair/{site}"] = Small(Case(("worker", "worker"), site), 2, turns)
        for role in ("plan", "redo", "repair", "clean"):
            found[f"{role}/{site}"] = Small(Case(("worker", role), site), 1, turns | {Question.PAUSE})
        for start in ("done", "done again"):
            found[f"listings/{site}/{start}"] = Small(Case(("plan",), site, start), 2, bad_listings)
    beside = Case(("plan",), start="done", shape="one file", listed=True, neighbour="older")
    found["listings/neighbour"] = Small(beside, 2, bad_listings)
    found["listings/job"] = Small(replace(beside, cast=("worker",)), 2, bad_listings)
    for site in OBJECT_SITES:
        found[f"alone/{site}"] = Small(Case(("worker",), site, "redone"), 1)
        found[f"pair/{site}"] = Small(Case(("worker", "worker"), site), 2, turns)
        found[f"repair/{site}"] = Small(Case(("worker", "repair"), site), 1, turns | {Question.PAUSE})
    for name, chain in _CHAINS.items():
        found[name] = Small(chain, 1, turns | {Question.PAUSE})
    return {name.replace(" ", "-"): small for name, small in found.items()}


SMALL = _small_cases()
