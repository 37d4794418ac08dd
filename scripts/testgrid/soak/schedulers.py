"""The scheduler of a soak: how it is set up, how a job is evicted, and what it must not show."""

import re
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from srmflow.runners.condor.removal import PACKING
from testgrid import Pool, Slurm
from testgrid.tools import user_name

Command = Callable[..., int]
"""Runs srmflow with these arguments, and returns its exit status."""

_POOL = """
POLLING_INTERVAL = 5
UPDATE_INTERVAL = 30
STARTER_UPDATE_INTERVAL = 60
SHADOW_QUEUE_UPDATE_INTERVAL = 60
"""
_ARRAY, _QUEUED = 100, 200


class Scheduler(Protocol):
    env: Mapping[str, str]
    settings: str
    """Lines for the campaign's [events]."""

    def evict(self, job: str) -> None:
        """`job` is what `payload.sh` has said of itself."""

    def finish(self, srmflow: Command, home: Path, deadline: float) -> Mapping[str, object]:
        """Submit once, and wait. Returns what must all be 0 or empty."""


class HTCondor:
    settings = "max_jobs = 48\n"

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self.env: Mapping[str, str] = pool.env

    def evict(self, job: str) -> None:
        self._pool.run("condor_vacate_job", *re.findall(r"(?m)^ClusterId = (\d+)", Path(job).read_text()))

    def finish(self, srmflow: Command, home: Path, deadline: float) -> Mapping[str, object]:
        status = srmflow("submit", "--wait")
        text = "".join(log.read_text() for log in home.glob(".srmflow/*/plan-*/*.nodes.log"))
        events, packed = Counter(re.findall(r"(?m)^(\d{3}) \(", text)), text.count(f"held.\n\t{PACKING}")
        print(f"{events['001']} job starts; {packed} jobs taken back for packing")
        return {"exit status of submit --wait": status, "jobs held": events["012"] - packed}


class UnattendedSlurm:
    settings = ""

    def __init__(self, cluster: Slurm) -> None:
        self._cluster = cluster
        self.env: Mapping[str, str] = cluster.env
        cluster.run(
            "sacctmgr", "--immediate", "modify", "user", user_name(), "set", f"MaxSubmitJobs={_QUEUED}"
        )

    def evict(self, job: str) -> None:
        self._cluster.run("scancel", job)

    def finish(self, srmflow: Command, home: Path, deadline: float) -> Mapping[str, object]:
        status, most = srmflow("submit"), 0
        while (queued := self._cluster.jobs()) and time.monotonic() < deadline:
            most = max(most, len(queued))
            time.sleep(2)
        options = ("--allocations", "--noheader", "--parsable2", "--format=JobName,NodeList")
        names = [
            line.split("|")[0]
            for line in self._cluster.run("sacct", *options).splitlines()
            if "None" not in line
        ]
        arrays = Counter(name for name in names if name[-1].isdecimal())
        print(
            f"{arrays.total()} job starts in {len(arrays)} arrays of at most {max(arrays.values())}; "
            f"{len(names) - arrays.total()} stewards; at most {most} jobs in the queue"
        )
        return {
            "exit status of submit": status,
            "jobs left in the queue": queued,
            "errors of stewards": [
                log.read_text() for log in home.glob(".srmflow/*/*/steward.log") if log.stat().st_size
            ],
        }


@contextmanager
def started(name: str, folder: Path) -> Iterator[Scheduler]:
    if name == "slurm":
        with Slurm(folder, f"MaxArraySize={_ARRAY}", accounting=True) as cluster:
            yield UnattendedSlurm(cluster)
    else:
        with Pool(folder, _POOL) as pool:
            yield HTCondor(pool)
