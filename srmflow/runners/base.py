"""`Runner`, the interface behind which every scheduler stands, and what it reports."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from srmflow.campaign.model import Campaign, Policy
from srmflow.runners.folder import log_file
from srmflow.worker.outcome import CheckResult
from srmflow.worker.result import AttemptResult

if TYPE_CHECKING:  # `condor/post.py` starts for each failed job, and must not wait for the planner to load
    from srmflow.planning.access import Progress
    from srmflow.planning.plan import Plan

HTCONDOR, LOCAL = "htcondor", "local"


@dataclass(frozen=True)
class Round:
    """A plan that has been started. A run has one or more: see `rounds.py`."""

    scheduler: str
    id: str
    label: str
    """The id as a message names it, such as `cluster 1234`."""
    folder: Path | None = None
    """None if it was submitted from another state folder."""
    cluster: int | None = None
    """The id as a number, on HTCondor only."""
    dag: Path | None = None


@dataclass(frozen=True)
class QueuedJob:
    """A job that waits, runs or is held."""

    id: str
    """Such as `1234.0`. The jobs of `srmflow run` have none."""
    tasks: tuple[str, ...]
    state: Literal["idle", "running", "held"]
    since: float
    host: str = ""
    attempt: int = 0
    hold_reason: str = ""
    held_by_user: bool = False
    """srmflow leaves such a job alone, and waits for its release."""
    scheduler: str = LOCAL
    server: str = ""
    """Which of the site's schedulers has it, if not the default one."""


class JobRemoval(NamedTuple):
    """Why the scheduler, or srmflow, took a job out of the queue before it had a result."""

    cause: str
    message: str
    hold_reason: str = ""


@dataclass(frozen=True)
class Observation:
    """What a scheduler has of one campaign, oldest first."""

    rounds: Sequence[Round] = ()
    jobs: Sequence[QueuedJob] = ()


@dataclass
class Tail:
    """One output stream of a running job. A scheduler whose logs must be fetched overrides the methods."""

    file: Path

    def files(self) -> list[Path]:
        """The files that hold the stream so far. One may be longer than another."""
        return [self.file]

    def wait(self) -> str:
        """Wait for the first fetch. Returns why it failed, or nothing."""
        return ""

    def keep_up(self) -> str:
        """Fetch it again, without waiting. Returns why the last fetch failed, or nothing."""
        return ""

    def close(self) -> None:
        """Stop fetching."""


class Runner(ABC):
    """Runs whole plans. A method that asks the scheduler raises `SchedulerError` if it does not answer."""

    name: str
    """Its key in `registry.RUNNERS`, and the value of `scheduler` under [submit]."""
    release_command = ""
    """What a user types to let go of a job that they hold."""

    @abstractmethod
    def is_here(self) -> bool:
        """Whether this host has the scheduler's commands."""

    @abstractmethod
    def check(self, campaign: Campaign) -> Iterable[CheckResult]:
        """What would keep this host from submitting the campaign."""

    @abstractmethod
    def write(self, plan: Plan, *, trial: bool = False) -> Path:
        """Write the plan's folder, with `new_plan_folder`. A `trial` job only reports on its machine."""

    def write_dag(self, plan: Plan) -> Path | None:
        """Write a plan that users may submit themselves. Only HTCondor has such a file."""
        return None

    def by_hand(self, dag: Path) -> str:
        """The shell command that submits the file of `write_dag`."""
        return ""

    @abstractmethod
    def start(self, campaign: Campaign, folder: Path) -> Round:
        """Hand a written plan to the scheduler. Other rounds of the campaign may be live."""

    @abstractmethod
    def wait(self, started: Round, progress: Progress) -> None:
        """Return when the round has ended. `progress` is told how many of its jobs have."""

    @abstractmethod
    def observe(self, campaign: Campaign) -> Observation:
        """Ask the scheduler for the campaign's live rounds and jobs."""

    @abstractmethod
    def cancel(self, campaign: Campaign) -> Round | None:
        """End all live rounds with their jobs. Returns the oldest, if there was one."""

    @abstractmethod
    def was_started(self, folder: Path) -> bool:
        """Whether the plan was started, or only written. It asks no scheduler."""

    @abstractmethod
    def may_live(self, folder: Path) -> bool:
        """Whether the plan was started, and is not known to have ended. It asks no scheduler."""

    def cut_short(self, folder: Path) -> str:
        """Why the plan ended before it had come to all of its jobs, or nothing. It asks no scheduler."""
        return ""

    def logs(self, folder: Path, first_task: str, attempt: AttemptResult) -> list[Path]:
        """The logs of an attempt that has ended, standard error last. A job is named by its first task."""
        file = log_file(folder, first_task, attempt.attempt)
        return [file] if file.exists() else []

    @abstractmethod
    def tails(self, campaign: Campaign, job: QueuedJob, scratch: Path) -> Sequence[Tail]:
        """The output streams of a running job. What must be fetched goes to `scratch`."""

    def explain(self, job: QueuedJob) -> list[str]:
        """Sentences on what keeps an idle job off every machine. None, if it only waits its turn."""
        return []

    def cores(self, policy: Policy) -> int:
        """The cores that a group's jobs ask for."""
        return policy.resources.requested().cpus

    def time_limit(self, policy: Policy) -> float | None:
        """The seconds that the site gives a group's jobs, if the campaign or the site names any."""
        return None
