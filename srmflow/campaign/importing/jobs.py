"""What a submit file and a JDL file have in common: a list of jobs, and a pattern for them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from srmflow.campaign.model import SubmitValue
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


class SourceJob(NamedTuple):
    executable: str
    arguments: Sequence[str]
    inputs: Sequence[str]
    """Paths that start at the file's folder, and URLs. The job sees each by its last name."""
    outputs: Sequence[str]
    destinations: Sequence[str]
    """Where each output went."""
    stdin: str = ""
    """This and the next two are names in the job's folder."""
    stdout: str = ""
    stderr: str = ""


@dataclass
class Description:
    pattern: SourceJob
    """A job whose variables were not filled in. It is only a guess at the templates."""
    jobs: Sequence[SourceJob]
    numbers: range
    columns: Mapping[str, Sequence[str]]
    """Each variable's value in each job."""
    storage: str = ""
    policy: dict[str, int] = field(default_factory=dict)
    """Keys of [events], such as `retries`."""
    condor: dict[str, SubmitValue] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    """What was not carried over, or not exactly."""
