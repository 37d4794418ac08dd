"""Every choice of a schedule. Answer 0 is the uneventful one, and any other is a deviation."""

import random
from collections.abc import Mapping
from enum import IntEnum, auto
from typing import Protocol


class Question(IntEnum):
    PAUSE = auto()
    """Does another process get a turn before this call?"""
    PAUSE_BEFORE_CHANGE = auto()
    NEXT = auto()
    """Whose turn is it?"""
    ORDER = auto()
    """Which of a process's parallel calls goes first?"""
    KILL = auto()
    FAULT = auto()
    REFUSAL = auto()
    """The only fault of a plain question."""
    LISTING = auto()
    """Is a listing empty or cut?"""
    VANISH = auto()
    """Does the process lose the whole storage?"""
    CUT = auto()
    """Where is it cut?"""


class Chance(Protocol):
    def deviation(self, question: Question, ways: int) -> int:
        """0, or one of 1 to `ways`."""


class Scripted:
    """Deviates at the given positions, and notes what else was possible."""

    def __init__(self, script: Mapping[int, int], asked: frozenset[Question] = frozenset(Question)) -> None:
        self._script = script
        self._asked = asked
        self.ways: list[int] = []

    def deviation(self, question: Question, ways: int) -> int:
        if question not in self._asked:
            return 0
        self.ways.append(ways)
        return self._script.get(len(self.ways) - 1, 0)


class Sampled:
    """Each seed has odds of its own, since a race needs both long and short turns."""

    def __init__(self, source: random.Random) -> None:
        self._source = source
        pause = source.choice((0.0, 0.02, 0.1, 0.4))
        self._odds = {
            Question.PAUSE: pause,
            Question.PAUSE_BEFORE_CHANGE: max(pause, source.choice((0.1, 0.25, 0.5))),
            Question.NEXT: 0.3,
            Question.ORDER: 0.5,
            Question.KILL: source.choice((0.0, 0.0, 0.01, 0.03)),
            Question.FAULT: source.choice((0.0, 0.0, 0.1, 0.3)),
            Question.REFUSAL: source.choice((0.0, 0.0, 0.0, 0.03)),
        }
        # A source of their own, so that a seed without these faults keeps its schedule whatever their odds.
        self._absences = random.Random(source.getstate()[1][1])
        self._odds |= {
            Question.LISTING: self._absences.choice((0.0, 0.0, 0.05, 0.4)),
            Question.VANISH: 0.05 if self._absences.random() < 0.05 else 0.0,
            Question.CUT: 0.7,
        }

    def deviation(self, question: Question, ways: int) -> int:
        source = self._absences if question >= Question.LISTING else self._source
        return source.randint(1, ways) if source.random() < self._odds[question] else 0
