"""Waits out a storage that is down or full: no job starts meanwhile, and its failures cost no retry.

The state is a file in the plan's folder, since on a cluster each decision is made by another process.
"""

import json
import logging
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from srmflow.errors import SrmflowError
from srmflow.manifest import names
from srmflow.runners.folder import campaign_of
from srmflow.runners.policy import breaker
from srmflow.storage import transfer
from srmflow.storage.atomic_write import atomic_write
from srmflow.storage.faults import Fault, StorageError
from srmflow.storage.retry import Patience
from srmflow.storage.transfer import Content
from srmflow.worker.result import AttemptResult

CAUSE = "downtime"
LONGEST_PAUSE = 300
_FILE = "downtime.json"
_OF_THE_STORAGE = ("storage", "quota")
_DOWN = (Fault.TRANSIENT, Fault.QUOTA)
_SMALLEST_PROBE, _LARGEST_PROBE = 1 << 10, 1 << 30
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Downtime:
    since: float
    asked: float
    """When the storage was last tried."""
    message: str
    size: int
    """The bytes that it must take. A full storage may still have room for a small file."""
    ended: float = 0.0

    @property
    def next_try(self) -> float:
        """The pauses grow with the wait, so that a short downtime costs little, and a long one few calls."""
        return self.asked + min(1 + (self.asked - self.since) / 10, LONGEST_PAUSE)


def current(folder: Path) -> Downtime | None:
    """The downtime that this plan is waiting out. It asks no storage."""
    last = _last(folder)
    return last if last and not last.ended else None


def excuses(folder: Path, results: Sequence[AttemptResult]) -> bool:
    """Whether a job failed for a downtime, and gets the same attempt again. It may try the storage.

    Call it before the results are journalled: it gives those failures the cause `downtime`.
    """
    failures = [result for result in results if result.cause in _OF_THE_STORAGE]
    if not failures or breaker.stopped(folder):
        return False
    started = failures[0].started
    if not _was_down_after(folder, started):
        size = max(one.bytes_out if one.cause == "quota" else 0 for one in failures)
        size = min(max(size, _SMALLEST_PROBE), _LARGEST_PROBE)
        if message := _trouble(folder, size):
            _begin(folder, message, size)
        elif not _was_down_after(folder, started):  # another job's judge may have found it down meanwhile
            return False
    for failure in failures:
        failure.cause = CAUSE
    return True


def met(folder: Path, error: StorageError) -> bool:
    """Whether to wait and try again, after a call of the runner's own has failed."""
    if error.fault not in _DOWN or not (message := _trouble(folder, _SMALLEST_PROBE)):
        return False
    _begin(folder, message, _SMALLEST_PROBE)
    return True


def still_down(folder: Path) -> bool:
    """Whether to start no job now. It tries the storage when due, and stops the plan at `max_idle`."""
    if (down := current(folder)) is None:
        return False
    if time.time() < down.next_try:
        return True
    message, now = _trouble(folder, down.size), time.time()
    limit = max(policy.max_idle for policy in campaign_of(folder).policies.values())
    if message and now - down.since <= limit:
        _save(folder, replace(down, asked=now, message=message))
        return True
    if message:
        breaker.stop(
            folder,
            f"Stopped starting jobs: the storage was still down or full after max_idle ({limit:g} s): "
            f"{message.rstrip('.')}. Submit again when it is back.",
        )
    else:
        _log.warning("The storage is back, so jobs start again.")
    _save(folder, replace(down, ended=now))
    return False


def pause(folder: Path) -> float:
    """The seconds until `still_down` tries the storage again."""
    down = current(folder)
    return max(0.0, down.next_try - time.time()) if down else 0.0


def _was_down_after(folder: Path, moment: float) -> bool:
    last = _last(folder)
    return last is not None and (not last.ended or moment <= last.ended)


def _begin(folder: Path, message: str, size: int) -> None:
    if not current(folder):
        _log.warning("The storage is down or full, so no job starts until it is back: %s", message)
        _save(folder, Downtime(since=time.time(), asked=time.time(), message=message, size=size))


def _trouble(folder: Path, size: int) -> str:
    """Why the storage takes no file of this size, or nothing. Other faults are for the jobs to report."""
    from srmflow.planning.access import connected  # slow to load, and most failures need no storage
    from srmflow.tasks import ledger

    try:
        with connected(campaign_of(folder)) as patient, tempfile.NamedTemporaryFile() as probe:
            store = patient.waiting(Patience(0))
            ledger.load(store)  # fails on a disk that is not mounted, where the probe would be taken

            def name() -> str:
                return names.beside("probe", "upload", store.clock.token())  # so that `clean` knows it

            probe.truncate(size)
            local = Path(probe.name)
            path, _verified = transfer.upload(store, local, Content.of(local), name)
            transfer.discard(store, path)
    except SrmflowError as error:
        return error.message if isinstance(error, StorageError) and error.fault in _DOWN else ""
    return ""


def _last(folder: Path) -> Downtime | None:
    with suppress(FileNotFoundError):
        return Downtime(**json.loads((folder / _FILE).read_bytes()))
    return None


def _save(folder: Path, downtime: Downtime) -> None:
    atomic_write(folder / _FILE, json.dumps(asdict(downtime)))
