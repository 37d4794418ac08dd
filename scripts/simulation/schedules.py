"""Runs schedules. A seed is a number, or a small case with its deviations: `pair/refuses:3=1,9=2`."""

import random
import tempfile
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import chdir, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from unittest import mock

from simulation import cases
from simulation.actors import ROLES
from simulation.chain import plot
from simulation.chain.actors import ROLES as CHAIN_ROLES
from simulation.chain.cases import Chain
from simulation.chain.cases import sampled as sampled_chain
from simulation.chain.world import World as ChainWorld
from simulation.chance import Chance, Sampled, Scripted
from simulation.memory import remembering
from simulation.starts import snapshot, with_neighbour
from simulation.world import World
from srmflow.worker import attempt, parking

_EXECUTIONS = 8
CHAIN_EVERY = 20
"""Every so many seeds, a schedule is of a chain, which costs as much as several others."""
OBJECTS_EVERY = 5
"""The seeds that follow a multiple of this are on an object store."""
FALLBACK_EVERY = 20
"""The seeds that come three after a multiple of this have a fallback."""


class Failed(AssertionError):
    def __init__(self, seed: object, error: Exception) -> None:
        super().__init__(f"{error!r}\nReplay it with: scripts/simulate --replay {seed}")
        self.seed = str(seed)


@dataclass
class Simulator:
    scratch: Path
    promises: Collection[int] = (1, 2, 3, 4)
    say: Callable[[str], None] | None = None
    """Told of every storage call."""
    tally: Counter[str] = field(default_factory=Counter)

    def replay(self, seed: str) -> None:
        if seed.isdecimal():
            self.sample(int(seed))
        else:
            name, _, listed = seed.partition(":")
            pairs = (pair.split("=") for pair in listed.split(",") if pair)
            self._scripted(name, {int(position): int(way) for position, way in pairs})

    def sample(self, seed: int) -> None:
        source = random.Random(seed)
        sampled = cases.sampled_on_objects if seed % OBJECTS_EVERY == 1 else cases.sampled
        if seed % FALLBACK_EVERY == 3:
            sampled = cases.sampled_with_fallback
        self._run(seed, (sampled if seed % CHAIN_EVERY else sampled_chain)(source), Sampled(source))

    def enumerate(self, name: str, depth: int, script: dict[int, int] | None = None) -> None:
        """Every schedule of a small case that adds at most `depth` later deviations to `script`."""
        script = script or {}
        ways = self._scripted(name, script)
        for position in range(max(script, default=-1) + 1, len(ways) if depth else 0):
            for way in range(1, ways[position] + 1):
                self.enumerate(name, depth - 1, {**script, position: way})

    def _scripted(self, name: str, script: dict[int, int]) -> list[int]:
        small = cases.SMALL[name]
        chance = Scripted(script, small.asked)
        self._run(f"{name}:{','.join(f'{at}={way}' for at, way in script.items())}", small.case, chance)
        return chance.ways

    def _run(self, seed: object, case: cases.Case | Chain, chance: Chance) -> None:
        world: World | ChainWorld
        if isinstance(case, Chain):
            begun = plot.snapshot(case.start, case.site, case.shape, case.repeats, self.scratch)
            world, roles = ChainWorld(case, begun, chance, self.scratch), CHAIN_ROLES
        else:
            kind = (case.start, case.site, case.shape, case.content, self.scratch)
            start = (
                with_neighbour(*kind, first=case.neighbour == "older") if case.neighbour else snapshot(*kind)
            )
            world, roles = World(case, start, chance, self.scratch), ROLES
        world.oracle.promises = self.promises
        if self.say:
            self.say(str(case))
            world.narrate(self.say)
        try:
            if isinstance(world, World) and world.case.fallback == "parked":
                world.play_alone(ROLES, "stranded worker")
                world.scheduler.advance(world.site.outage_ends)
                world.scheduler.chance = chance
            world.play(roles, case.cast)
            if isinstance(world, ChainWorld):
                self.tally.update(
                    chains=1,
                    drops=sum("~dropped~" in url for url in world.disk.files.keys() - begun.files.keys()),
                )
                plot.check_the_end(world)
            elif case.site != "crowded":  # a manifest that the server cannot list is not expected to heal
                _check_the_end(world)
        except Exception as error:
            raise Failed(seed, error) from error
        if isinstance(world, World):
            self.tally.update(unparked=world.unparked)
        self.tally.update([*world.site.faults, "schedules"])
        self.tally.update(kills=world.scheduler.kills, checks=len(world.oracle.moments))


def _check_the_end(world: World) -> None:
    """Workers that all live to the end leave the task done. Whatever else they leave, one more mends."""
    oracle = world.oracle
    if not oracle.is_done():
        undoing = {"late effect", "storage gone"}.intersection(world.site.faults)
        upset = (
            world.scheduler.kills
            or world.left_parked
            or "redo" in world.case.cast
            or undoing
            or oracle.strays_allowed
        )
        oracle.require(upset or not world.succeeded, 4, "the workers succeeded, and the task is not done")
        world.play_alone(ROLES, "worker")
        oracle.require(oracle.is_done(), 4, "a healthy worker left the task unfinished")


@contextmanager
def simulator() -> Iterator[Simulator]:
    """The payloads' few bytes are real local files, in memory if the machine offers that."""
    memory = Path("/dev/shm")
    with tempfile.TemporaryDirectory(prefix="srmflow-", dir=memory if memory.is_dir() else None) as folder:
        for number in range(_EXECUTIONS):
            Path(folder, str(number), "tree").mkdir(parents=True)
        with (
            remembering(),
            chdir(folder),
            mock.patch.object(attempt, "say"),
            mock.patch.object(parking, "say"),
        ):
            yield Simulator(Path(folder))
