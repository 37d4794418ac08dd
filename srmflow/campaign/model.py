"""A checked campaign: what workers need (`spec`), and what only the submit side does."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from srmflow.campaign.schema import SubmitTable
from srmflow.tasks.spec import Spec

SubmitValue = str | int | float | bool
"""A string is raw submit text."""
_GPU_REQUEST = re.compile(r"(?i)^(my\.|\+)?request_?gpus=|^gpus[\w-]*=|^gres=.*gpu|\bn?gpus=")
_NO_GPU = re.compile(r"(?i)gpus?[\w-]*[=:](0|false)\b")


def per_attempt(value: object) -> list[str]:
    """The texts of a scheduler's option, which may be a list with one for each attempt."""
    return list(map(str, value if isinstance(value, list) else [value]))


class Resources(NamedTuple):
    """What a job needs, on every scheduler. None is what the campaign does not name."""

    cpus: int | None = None
    memory_mb: int | None = None
    disk_mb: int | None = None
    gpus: int | None = None

    def requested(self) -> "ResourceRequest":
        return ResourceRequest(self.cpus or 1, self.memory_mb or 2048, self.disk_mb or 0, self.gpus or 0)


class ResourceRequest(NamedTuple):
    """What a job asks a scheduler for. With 0, it does not ask."""

    cpus: int
    memory_mb: int
    disk_mb: int
    gpus: int


@dataclass(frozen=True)
class Policy:
    """How the jobs of one group are run."""

    ship: Mapping[str, Path] = field(default_factory=dict)
    """Local files and folders, by their name in the job's folder."""
    retries: int = 3
    max_runtime: float = 7 * 86400.0
    max_idle: float = 3 * 86400.0
    max_jobs: int | None = None
    max_growth: float = 4.0
    """The factor by which retries may raise the memory, disk or time that ran out."""
    bundle: int = 1
    """Tasks in one job."""
    packs: bool = True
    """The campaign sets no `bundle`, so short tasks may share a job, within the limits of one."""
    condor: Mapping[str, SubmitValue | list[SubmitValue]] = field(default_factory=dict)
    """`[condor]` with the group's own table over it. A list is per attempt, and its last value repeats."""
    resources: Resources = field(default_factory=Resources)
    slurm: Mapping[str, SubmitValue | list[SubmitValue]] = field(default_factory=dict)
    """Merged as `condor` is, and so is `pbs`."""
    pbs: Mapping[str, SubmitValue | list[SubmitValue]] = field(default_factory=dict)

    @property
    def asks_for_gpus(self) -> bool:
        """In any scheduler's words."""
        options = (*self.condor.items(), *self.slurm.items(), *self.pbs.items())
        lines = (f"{key}={text}" for key, value in options for text in per_attempt(value))
        return bool(self.resources.gpus) or any(
            _GPU_REQUEST.search(one) and not _NO_GPU.search(one) for one in lines
        )


@dataclass(frozen=True)
class Campaign:
    file: Path
    spec: Spec
    policies: Mapping[str, Policy]
    """By the groups' keys."""
    state_dir: Path
    submit: SubmitTable = field(default_factory=SubmitTable)
    notes: tuple[str, ...] = ()
    """Things worth telling the user that are no errors."""
    sources: tuple[Path, ...] = ()
    """The lists, tables and filesets that the campaign file names."""
    describe: bool | None = None
    """What the storage learns: None for the outline that readers need, True for all, False for nothing."""
