"""Which failures can heal, and how long to go on trying."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Callable, TypeVar

import tenacity

from srmflow.storage.clock import Clock
from srmflow.storage.faults import Fault, StorageError

T = TypeVar("T")

_LONGEST_WAIT = 120.0
_CORRUPT_TRIES = 5
_NEEDS_A_PERSON = (Fault.CREDENTIAL, Fault.QUOTA)


@dataclass(frozen=True)
class Patience:
    """When to give up on a storage call."""

    seconds: float
    """How long a transient fault is retried. It always gets a second try."""
    rescue: float = 0.0
    """How long to wait for somebody to renew the credential or to free space. A second earns a try."""
    report: Callable[[StorageError, float], None] | None = None
    """Told of each failure that will be retried, and of the wait."""

    def exhausted(self, fault: Fault, tries: int, elapsed: float) -> bool:
        if fault in _NEEDS_A_PERSON:
            return elapsed >= self.rescue and (tries > 1 or self.rescue < 1)
        if fault is Fault.CORRUPT:
            return tries >= _CORRUPT_TRIES
        return fault is not Fault.TRANSIENT or (tries > 1 and elapsed >= self.seconds)


def backoff(clock: Clock, tries: int) -> float:
    """A random wait over the whole of a doubling window, so that workers that fail together part."""
    return clock.random.uniform(0, min(_LONGEST_WAIT, 2.0 ** min(tries, 16) / 2))


def persist(action: Callable[[], T], patience: Patience, clock: Clock) -> T:
    """Call `action` until it succeeds, or fails in a way that waiting will not heal."""
    started = clock.now()
    try:
        return action()  # without tenacity, which costs many times what a local file system's answer does
    except StorageError as error:
        first = error
    return _retry(action, first, started, patience, clock)


def _retry(
    action: Callable[[], T], first: StorageError, started: float, patience: Patience, clock: Clock
) -> T:
    failures: list[StorageError] = []
    tried = started  # when the last try began: a job may be suspended in one, and its failure be old news

    def attempt() -> T:
        nonlocal tried
        if not failures:
            raise first
        tried = clock.now()
        return action()

    def can_heal(error: BaseException) -> bool:
        if not isinstance(error, StorageError):
            return False
        failures.append(error)
        alike = sum(failure.fault is error.fault for failure in failures)
        return not patience.exhausted(error.fault, alike, tried - started)

    def report(state: tenacity.RetryCallState) -> None:
        if patience.report:
            patience.report(failures[-1], state.upcoming_sleep)

    def sleep(seconds: float) -> None:
        nonlocal started
        due = clock.now() + seconds
        clock.sleep(seconds)
        started += max(0.0, clock.now() - due)  # a job that was suspended has not been trying

    return tenacity.Retrying(
        retry=tenacity.retry_if_exception(can_heal),
        wait=lambda state: backoff(clock, state.attempt_number),
        before_sleep=report,
        sleep=sleep,
    )(attempt)
