"""`Queue`, the few commands of a batch system that the driver needs, and what they take and answer."""

import os
import re
import shlex
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from srmflow.campaign.model import SubmitValue
from srmflow.errors import SchedulerError
from srmflow.runners.site_command import COMMAND_SECONDS, Ended, run_command

Options = Mapping[str, SubmitValue]
"""The scheduler's own table, as it holds for one attempt."""

_CLIENT_VARIABLES = (
    *("PATH", "LD_LIBRARY_PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ", "KRB5CCNAME"),
    *("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SSH_AUTH_SOCK"),
    *("PBS_CONF_FILE", "PBS_DEFAULT", "PBS_SERVER"),
)


@dataclass(frozen=True)
class Size:
    """What one job asks for. 0 leaves the amount to the site."""

    cpus: int = 1
    memory_mb: int = 0
    disk_mb: int = 0
    gpus: int = 0
    seconds: int = 0


@dataclass(frozen=True)
class SiteLimits:
    """What the site allows the jobs of one partition or queue. 0 stands for a limit that is not known."""

    array_size: int = 1000
    queued_jobs: int = 5000
    seconds: int = 0
    memory_mb: int = 0
    has_disk: bool = False
    """The nodes declare their scratch space, so that a job can ask for it."""
    machines: int = 0
    nodes_may_submit: bool = True


@dataclass(frozen=True)
class ArrayRequest:
    """An array of jobs, or with a `count` of 1 a single job."""

    name: str
    script: str
    output: Path
    """Takes what the script prints. In an array, `-INDEX` is added to its name."""
    size: Size
    options: Options = field(default_factory=dict)
    count: int = 1
    avoid: Sequence[str] = ()
    """The machines on which it must not run."""
    after: Sequence[str] = ()
    """Ids of arrays, oldest first. It starts once one of them has ended, well or not."""
    delay: int = 0
    """Seconds before which it does not start."""
    urgent: bool = False
    """It should go before the user's other jobs."""


@dataclass(frozen=True)
class BatchJob:
    """A single job, or one element of an array."""

    id: str
    array_id: str
    """What `Queue.submit` returned."""
    name: str
    index: int
    state: Literal["idle", "running", "held", "ended"]
    host: str = ""
    since: float = 0.0
    """When it started, if it has."""
    reason: str = ""
    """Why it waits or is held, in the scheduler's words."""
    held_by_user: bool = False
    ending: str = ""
    """If the scheduler ended it: `memory`, `time`, `node`, `preempted` or `removed`."""


Objection = Literal["jobs", "array", "time", "host", "request"]


class SubmitRefused(SchedulerError):
    """The scheduler has made no job. After any other SchedulerError, it may have made one.

    It objects to the number of the user's `jobs`, the size of the `array`, the `time`, the `host` that
    submits, or to something else in the `request`.
    """

    def __init__(self, objection: Objection, message: str, remedy: str = "") -> None:
        super().__init__(message, remedy or "Correct `[resources]`, `[slurm]` or `[pbs]`.")
        self.objection = objection


class Queue(ABC):
    """A batch system. A method that asks it raises SchedulerError if it does not answer."""

    name: str
    title: str
    programs: Sequence[str]
    """The commands that it needs. The first one submits."""
    not_in_paths: str
    """Characters that mean something to it in the path of a log."""

    def __init__(self, wrapper: Sequence[str] = ()) -> None:
        """`wrapper` is a command that takes the place of the one that submits."""
        self.wrapper = wrapper

    @abstractmethod
    def size(self, options: Options, default: Size) -> Size:
        """`default`, with the amounts that the options name. Raises ValueError for one that is none."""

    @abstractmethod
    def limits(self, options: Options) -> SiteLimits:
        """The limits of the partition or queue that the options choose."""

    @abstractmethod
    def submit(self, request: ArrayRequest) -> str:
        """Returns the id of the job or array. Raises `SubmitRefused`."""

    @abstractmethod
    def poll(self) -> list[BatchJob]:
        """All of the user's jobs, also those that have ended if the scheduler still knows them."""

    @abstractmethod
    def cancel(self, ids: Sequence[str]) -> None:
        """Remove these jobs or arrays. Those that are gone already do not matter."""

    @abstractmethod
    def element_id(self, array_id: str, index: int) -> str:
        """The `BatchJob.id` of one element."""

    def dry_run(self, request: ArrayRequest) -> None:
        """Raise `SubmitRefused` as `submit` would, if the scheduler can tell without making the job."""
        return

    def default_options(self) -> Options:
        """The options that the user's shell sets for every job."""
        return {}

    def time_limits(self) -> list[int]:
        """Time limits, in seconds, that `limits` does not show, and of which one may hold a job back."""
        return []

    def endings(self, ids: Sequence[str]) -> Mapping[str, str]:
        """The `BatchJob.ending` of jobs that `poll` has forgotten, as far as the site keeps a history."""
        return {}

    def run(self, *command: str, stdin: str = "", seconds: float = COMMAND_SECONDS) -> Ended:
        """Run one of the scheduler's commands, whatever its exit status."""
        if command[0] == self.programs[0] and self.wrapper:
            remote = Path(self.wrapper[0]).name == "ssh"  # which hands its arguments to a shell
            command = (*self.wrapper, *(map(shlex.quote, command[1:]) if remote else command[1:]))
        try:
            return run_command(command, Path("/"), client_environment(), stdin, seconds)
        except OSError as error:
            raise SubmitRefused(
                "host",
                f"cannot start {command[0]}: {error.strerror}",
                f"Work on a login host of the {self.title} cluster, or use `srmflow run`.",
            ) from error

    def ask(self, *command: str, seconds: float = COMMAND_SECONDS) -> str:
        """The output of a command that must succeed."""
        ended = self.run(*command, seconds=seconds)
        if ended.returncode:
            raise SchedulerError(error_text(ended), f"See whether `{command[0]}` works here.")
        return ended.stdout


def client_environment() -> dict[str, str]:
    """The few variables that the commands get. They store them with the job, and take options from them."""
    return {name: os.environ[name] for name in _CLIENT_VARIABLES if name in os.environ}


def error_text(ended: Ended) -> str:
    """What a command that failed has said, on one line."""
    said = " ".join((ended.stderr.strip() or ended.stdout).split())[:600]
    return said or f"{ended.args[0]} failed with status {ended.returncode}"


def submit_error(ended: Ended, objections: Mapping[Objection, str], no_answer: str) -> SchedulerError:
    """The error for a submission that gave no id. The patterns match the scheduler's messages."""
    said = error_text(ended)
    if ended.returncode <= 0 or re.search(no_answer, said):
        return SchedulerError(said, "Try again later.")
    found = (objection for objection, words in objections.items() if re.search(words, said))
    return SubmitRefused(next(found, "request"), said)
