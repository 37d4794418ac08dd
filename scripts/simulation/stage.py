"""What every schedule has: processes that take turns, and a storage that tells of each change."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from simulation import objects
from simulation.chance import Chance, Scripted
from simulation.disk import ROOT, Disk
from simulation.scheduler import Process, Scheduler
from simulation.site import SITES, Site
from simulation.stores import InstantStore, SimulatedClock, store_on
from srmflow.storage.store import Store

EPOCH = 1_700_000_000.0
Role = Callable[[Any], None]
"""What one process does, given its stage."""


class Stage:
    def __init__(self, site: str, files: dict[str, bytes], now: float, chance: Chance, scratch: Path) -> None:
        self.scratch = scratch
        self.scheduler = Scheduler(chance, now)
        habits = SITES[site]
        self.disk = objects.ObjectDisk(files) if habits.objects else Disk(files)
        self._root = objects.ROOT if habits.objects else ROOT
        clock = SimulatedClock(self.scheduler)
        kind = objects.ObjectSite if habits.objects else Site
        self.site = kind(self.disk, habits, self.scheduler, self.changed)
        self._clock = clock
        self._stores: dict[Process, Store] = {}
        self.reader = store_on(self.disk, clock, InstantStore, self._root)
        """Takes no time, and meets no fault."""

    @property
    def store(self) -> Store:
        """The current process's own. It knows that there is a ledger, and remembers no earlier listing."""
        if (process := self.scheduler.current) not in self._stores:
            self._stores[process] = store_on(self.site, self._clock, root=self._root)
            self._stores[process].expect_ledger()
        return self._stores[process]

    def changed(self, operation: str, url: str, destroyed: bytes | None) -> None:
        raise NotImplementedError

    def summary(self) -> str:
        """How the tasks stand."""
        raise NotImplementedError

    def play(self, roles: dict[str, Role], cast: tuple[str, ...]) -> None:
        for number, role in enumerate(cast):
            self.scheduler.spawn(Process(f"{role} {number}", role), partial(roles[role], self))
        self.scheduler.run()

    def play_alone(self, roles: dict[str, Role], role: str) -> None:
        """One more command, which meets no fault."""
        self.scheduler.now = max(self.scheduler.now, self.site.outage_ends)
        self.scheduler.chance = Scripted({}, frozenset())
        self.scheduler.spawn(Process(f"lone {role}", role), partial(roles[role], self))
        self.scheduler.run()

    def narrate(self, say: Callable[[str], None]) -> None:
        start = self.scheduler.now

        def log(text: str) -> None:
            text = text.replace(f"{ROOT}/", "")
            say(f"{self.scheduler.now - start:8.3f} {self.summary()} {self.scheduler.current.name:12} {text}")

        self.site.log = log
