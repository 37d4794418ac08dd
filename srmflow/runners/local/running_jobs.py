"""What `run` tells other commands through the plan's folder: that it lives, and which jobs it runs."""

import fcntl
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from srmflow.storage.atomic_write import atomic_write

_LOCK = "run.lock"
_RUNNING = "running.json"


class LocalJob(NamedTuple):
    tasks: tuple[str, ...]
    attempt: int
    host: str
    started: float


@contextmanager
def attended(plan_folder: Path) -> Iterator[None]:
    """Marks a plan as being run, by a lock that ends with this process however it dies."""
    with (plan_folder / _LOCK).open("wb") as lock:
        with suppress(OSError):  # a file system without locks
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def is_attended(plan_folder: Path) -> bool:
    try:
        with (plan_folder / _LOCK).open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def note_running(plan_folder: Path, jobs: Iterable[LocalJob]) -> None:
    atomic_write(plan_folder / _RUNNING, json.dumps(list(jobs)))


def running(plan_folder: Path) -> list[LocalJob]:
    """The jobs that the plan runs. The answer holds only while it `is_attended`."""
    with suppress(FileNotFoundError):
        return [
            LocalJob(tuple(ids), *rest) for ids, *rest in json.loads((plan_folder / _RUNNING).read_bytes())
        ]
    return []
