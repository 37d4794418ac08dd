"""Which failures can heal, and how long to go on trying."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Callable, TypeVar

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
        retries = _Retries(patience, clock, started)
        if not retries.can_heal(error):
            raise
    import tenacity  # most jobs never need it

    retries.sleep(retries.next_wait())
    return tenacity.Retrying(
        retry=tenacity.retry_if_exception(retries.can_heal), wait=retries.next_wait, sleep=retries.sleep
    )(action)


class _Retries:
    """The failures of one call so far. Time for which a job is suspended does not count as trying."""

    def __init__(self, patience: Patience, clock: Clock, started: float) -> None:
        self._patience, self._clock = patience, clock
        self._started = self._last_try = started
        self._failures: list[StorageError] = []

    def can_heal(self, error: BaseException) -> bool:
        if not isinstance(error, StorageError):
            return False
        self._failures.append(error)
        alike = sum(failure.fault is error.fault for failure in self._failures)
        return not self._patience.exhausted(error.fault, alike, self._last_try - self._started)

    def next_wait(self, _state: object = None) -> float:
        return backoff(self._clock, len(self._failures))

    def sleep(self, seconds: float) -> None:
        if self._patience.report:
            self._patience.report(self._failures[-1], seconds)
        due = self._clock.now() + seconds
        self._clock.sleep(seconds)
        self._last_try = self._clock.now()
        self._started += max(0.0, self._last_try - due)
