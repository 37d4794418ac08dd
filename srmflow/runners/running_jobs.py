"""What a plan's folder tells other commands: which tasks it has, and which of them `run` is running."""

import fcntl
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from srmflow.runners.atomic_write import atomic_write

_TASKS = "tasks.txt"
_LOCK = "run.lock"
_RUNNING = "running.json"


class LocalJob(NamedTuple):
    tasks: tuple[str, ...]
    attempt: int
    host: str
    started: float


def note_tasks(plan_folder: Path, tasks: Iterable[str]) -> None:
    (plan_folder / _TASKS).write_text("\n".join(tasks), encoding="utf-8")


def tasks(plan_folder: Path) -> frozenset[str] | None:
    """None for a plan of an earlier release."""
    with suppress(FileNotFoundError):
        return frozenset((plan_folder / _TASKS).read_text(encoding="utf-8").split("\n"))
    return None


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
    """Holds only while the plan `is_attended`."""
    with suppress(FileNotFoundError):
        return [
            LocalJob(tuple(ids), *rest) for ids, *rest in json.loads((plan_folder / _RUNNING).read_bytes())
        ]
    return []


def log_file(plan_folder: Path, first_task: str, attempt: int) -> Path:
    """Takes all that a job of `run` prints."""
    return plan_folder / "logs" / f"{log_stem(first_task)}.{attempt}.log"


def log_stem(task: str) -> str:
    return task.replace("/", ":")[-200:]
