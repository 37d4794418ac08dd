"""A checked campaign: what workers need (`spec`), and what only the submit side does."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from srmflow.tasks.spec import Spec

SubmitValue = str | int | float | bool
"""A string is raw submit text."""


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


@dataclass(frozen=True)
class Campaign:
    file: Path
    spec: Spec
    policies: Mapping[str, Policy]
    """By the groups' keys."""
    state_dir: Path
    submit_command: str = ""
    """A site's wrapper for condor_submit, sbatch or qsub."""
    breaker: int = 20
    """Failures in a row, all of one cause, after which no more jobs start. 0 turns that off."""
    schedd: str = ""
    on_end: tuple[str, ...] = ()
    scheduler: str = ""
    """Empty for the one that this host has."""
    scratch: str = ""
    steward: Mapping[str, SubmitValue] = field(default_factory=dict)
    """As it was written, since only the scheduler tells how to read it."""
    notes: tuple[str, ...] = ()
    """Things worth telling the user that are no errors."""
    sources: tuple[Path, ...] = ()
    """The lists, tables and filesets that the campaign file names."""
    describe: bool | None = None
    """What the storage learns: None for the outline that readers need, True for all, False for nothing."""
