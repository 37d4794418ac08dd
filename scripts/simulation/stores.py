"""The product's `Store`, on a simulated backend and a simulated clock."""

import random
import threading
from collections.abc import Callable, Iterable
from types import SimpleNamespace
from typing import TypeVar, cast

from simulation.chance import Question
from simulation.disk import ROOT, Disk
from simulation.scheduler import Scheduler
from srmflow.storage.backend import Backend, Entry
from srmflow.storage.clock import Clock
from srmflow.storage.registry import Backends
from srmflow.storage.settings import Transfer
from srmflow.storage.store import Store

T = TypeVar("T")
U = TypeVar("U")

_SETTINGS = Transfer(connections=1)
_STREAMS = threading.Semaphore(100)


class SimulatedClock(Clock):
    def __init__(self, scheduler: Scheduler) -> None:
        self.random = random.Random(scheduler.now)
        self.scheduler = scheduler

    def now(self) -> float:
        return self.scheduler.now

    def sleep(self, seconds: float) -> None:
        self.scheduler.sleep(seconds)


class PlainStore(Store):
    """No simulated path needs quoting, which would take a tenth of the time."""

    def url(self, path: str) -> str:
        return f"{ROOT}/{path}" if path else ROOT

    def backend(self, path: str) -> Backend:
        return self.backends.of(ROOT)


class InstantStore(PlainStore):
    """The oracle's. Nothing fails or waits here, so it goes straight to the files."""

    def stat(self, path: str, *, expected: bool = False) -> Entry | None:
        return cast(Disk, self.backend(path)).find(f"{ROOT}/{path}")

    @property
    def may_cut_listings(self) -> bool:
        return False

    def retrying(self, action: Callable[[], T]) -> T:
        return action()

    def map(self, function: Callable[[T], U], items: Iterable[T], at_most: int = 1) -> list[U]:
        return list(map(function, items))


class ShuffledStore(PlainStore):
    """What the product does side by side happens here in turn, starting anywhere."""

    def map(self, function: Callable[[T], U], items: Iterable[T], at_most: int = 1) -> list[U]:
        work = list(items)
        if len(work) < 2:
            return list(map(function, work))
        first = cast(SimulatedClock, self.clock).scheduler.chance.deviation(Question.ORDER, len(work) - 1)
        later = [function(item) for item in work[first:]]
        return [function(item) for item in work[:first]] + later


def store_on(
    backend: object, clock: SimulatedClock, kind: type[Store] = ShuffledStore, root: str = ROOT
) -> Store:
    """`root` only tells the kind of storage. Every file's URL starts with `ROOT`."""
    return kind(root, _SETTINGS, cast(Backends, SimpleNamespace(of=lambda url: backend)), _STREAMS, clock)
