"""What a submit file and a JDL file have in common: a list of jobs, and a pattern for them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from srmflow.errors import UsageError

MAX_JOBS = 100_000
NUMBER = "job"
"""The variable that holds a job's number."""
OPEN, CLOSE = "\ue000", "\ue001"
"""Braces that no user's text holds."""


def variable(name: str) -> str:
    return f"{OPEN}{name}{CLOSE}"


def check_count(jobs: int) -> None:
    if jobs < 1:
        raise UsageError("it describes no job", "Check its count, or its list of items.")
    if jobs > MAX_JOBS:
        raise UsageError(
            f"{jobs:,} jobs are over the limit of {MAX_JOBS:,} for a conversion",
            "Convert it with fewer, then raise `count` in the campaign.",
        )


@dataclass(frozen=True)
class SourceJob:
    """One job of the old file, with its variables filled in."""

    executable: str
    arguments: Sequence[str]
    inputs: Sequence[tuple[str, str]]
    """The name in the job's folder, and a URL or a path from the file's folder.

    A name that is empty or ends in a slash takes what the folder at that path holds.
    """
    outputs: Sequence[tuple[str, str]]
    """The name in the job's folder, and where it went."""
    stdin: str = ""
    """This and the next three are names in the job's folder."""
    stdout: str = ""
    stderr: str = ""
    checkpoint: Sequence[str] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    condor: Mapping[str, str] = field(default_factory=dict)


@dataclass
class SourceFile:
    """All that the old file says."""

    pattern: SourceJob
    """A job whose variables were not filled in. It is only a guess at the templates."""
    jobs: Sequence[SourceJob]
    numbers: range
    columns: Mapping[str, Sequence[str]]
    """Each variable's value in each job."""
    storage: str = ""
    container: str = ""
    checkpoint_code: int | None = None
    condor: dict[str, str] = field(default_factory=dict)
    """Submit commands for all jobs, beside each one's own."""
    policy: dict[str, int] = field(default_factory=dict)
    """Keys of [events], such as `retries`."""
    notes: list[str] = field(default_factory=list)
    """What was not carried over, or not exactly."""
