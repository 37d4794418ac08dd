"""Processes that take turns in one thread, on a clock that moves only when they wait."""

import heapq
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from greenlet import getcurrent, greenlet  # type: ignore[import-untyped]

from simulation.chance import Chance, Question

_PAUSES = (0.001, 30.0)
"""Until the others wait too, or long enough for them to start again after a spoiled commit."""


class Killed(BaseException):
    """Raised by every call of a process from its death on, so that it tidies nothing up."""


@dataclass(eq=False)
class Process:
    name: str
    role: str
    wake: float = 0.0
    killed: bool = False
    faults: int = 0
    has_lost_storage: bool = False
    """As when a disk is no longer mounted: all that it asks for is absent, from now on."""
    created: set[str] = field(default_factory=set)
    listed: dict[str, Sequence[str]] = field(default_factory=dict)
    """What its last listing of each folder showed."""
    answers: dict[str, list[set[str]]] = field(default_factory=dict)
    """For each folder of the manifest, which of the task's entries each of its listings showed."""


class Scheduler:
    def __init__(self, chance: Chance, now: float) -> None:
        self.chance = chance
        self.now = now
        self.current = Process("nobody", "")
        self.kills = 0
        self._threads: dict[Process, greenlet] = {}
        self._timers: list[tuple[float, int, Callable[[], None]]] = []
        self._timers_set = 0
        self._main = getcurrent()

    def spawn(self, process: Process, work: Callable[[], None]) -> None:
        def live() -> None:
            try:
                work()
            except Killed:
                self.kills += 1

        process.wake = max(process.wake, self.now)
        self._threads[process] = greenlet(live, self._main)

    def after(self, seconds: float, event: Callable[[], None]) -> None:
        self._timers_set += 1
        heapq.heappush(self._timers, (self.now + seconds, self._timers_set, event))

    def run(self) -> None:
        """Until every process has ended and every timer has fired."""
        try:
            while self._threads:
                waiting = sorted(self._threads, key=lambda process: process.wake)
                others = len(waiting) - 1
                process = waiting[others and self.chance.deviation(Question.NEXT, others)]
                self.advance(process.wake)
                self.current = process
                self._threads[process].switch()
                if self._threads[process].dead:
                    del self._threads[process]
        finally:
            for process, thread in self._threads.items():
                self.current, process.killed = process, True
                thread.throw()
        self.advance(max((when for when, _, _ in self._timers), default=self.now))

    def advance(self, until: float) -> None:
        while self._timers and self._timers[0][0] <= until:
            self.now, _, event = heapq.heappop(self._timers)
            event()
        self.now = max(self.now, until)

    def step(self, *, changes: bool) -> None:
        """The gap before a storage call, in which a process may die or be overtaken."""
        process = self.current
        if process.killed or (changes and self.chance.deviation(Question.KILL, 1)):
            process.killed = True  # dying before a question leaves the same storage as before the next change
            raise Killed
        if len(self._threads) > 1:
            question = Question.PAUSE_BEFORE_CHANGE if changes else Question.PAUSE
            if pause := self.chance.deviation(question, len(_PAUSES)):
                self.sleep(_PAUSES[pause - 1])

    def sleep(self, seconds: float) -> None:
        self.current.wake = self.now + seconds
        self._main.switch()
