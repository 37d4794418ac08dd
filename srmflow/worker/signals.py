"""Turns the signals that end a job into an exception, so that the worker can tidy up and report."""

from __future__ import annotations

import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import FrameType

ENDING = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT, signal.SIGXCPU)
PASSED_ON = (signal.SIGUSR1, signal.SIGUSR2)
"""These are the payload's business. At other times they do nothing."""


class Interrupted(BaseException):
    def __init__(self, number: int) -> None:
        super().__init__(f"the worker was stopped by {signal.Signals(number).name}")
        self.number = number


def raise_on_signals() -> None:
    def interrupt(number: int, _frame: FrameType | None) -> None:
        ignore_signals()
        raise Interrupted(number)

    for number in ENDING:
        if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            signal.signal(number, interrupt)
    for number in PASSED_ON:
        signal.signal(number, lambda *_: None)  # the payload would inherit SIG_IGN


def ignore_signals() -> None:
    """Ignore the signals that end a job from now on, so that none breaks the tidying up."""
    for number in ENDING:
        signal.signal(number, signal.SIG_IGN)


@contextmanager
def handled(numbers: Sequence[int], handle: Callable[[int], object]) -> Iterator[None]:
    """Inside the block, these signals go to `handle`."""
    before = [signal.signal(number, lambda got, _: handle(got)) for number in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, before):
            signal.signal(number, handler)


@contextmanager
def held_back() -> Iterator[None]:
    """A signal that comes meanwhile takes effect at the end. A child would inherit a mask, so none is set."""
    came: list[int] = []
    try:
        with handled([number for number in ENDING if callable(signal.getsignal(number))], came.append):
            yield
    finally:
        if came:
            signal.raise_signal(came[0])
