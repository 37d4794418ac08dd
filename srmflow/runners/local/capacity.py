"""How many jobs this machine can hold at once."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from srmflow.campaign.model import Resources


class Capacity(NamedTuple):
    cpus: int
    memory_mb: int

    @classmethod
    def of_this_machine(cls) -> Self:
        """What this process may use. A login host or a container may allow less than it has."""
        cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        with suppress(OSError):
            own = Path(Path("/proc/self/cgroup").read_text().rpartition("::")[2].strip())
            for group in (own, *own.parents):
                with suppress(OSError, ValueError):  # no limit is the word `max`
                    memory = min(memory, int(Path(f"/sys/fs/cgroup/{group}/memory.max").read_text()))
        return cls(cpus, memory >> 20)

    def holds(self, jobs: Sequence[Resources]) -> bool:
        """Whether these jobs fit. Only what [resources] names counts, so without it `-j` alone decides."""
        cpus, memory = sum(job.cpus or 0 for job in jobs), sum(job.memory_mb or 0 for job in jobs)
        return cpus <= self.cpus and memory <= self.memory_mb
