"""An array's folder, through which the steward and `wrappers/srmflow-batch` speak.

`jobs` has a line for each element. Element N writes `N.start`, the worker's `N.json` and at last `N.exit`,
and the scheduler writes `out-N`.
"""

import os
import shlex
import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from srmflow.runners.folder import tail
from srmflow.worker.result import AttemptResult, read_results

SCRIPT = "srmflow-batch"
ARRAYS = "arrays"


@dataclass(frozen=True, kw_only=True)
class JobReport:
    """What a job has written into its array's folder."""

    host: str = ""
    """Empty if it never started."""
    started: float = 0.0
    status: int | None = None
    """The worker's exit status. None if the job was stopped."""
    results: list[AttemptResult] = field(default_factory=list)
    said: str = ""
    """The end of what the scheduler and the job's shell printed."""
    said_at: float = 0.0


def script(plan_folder: Path, *arguments: str) -> str:
    """The job script to submit. It only calls ours, since schedulers run a copy in another folder."""
    return f"#!/bin/sh\nexec /bin/sh {shlex.join([str(plan_folder / SCRIPT), *arguments])}\n"


class ArrayFolder:
    def __init__(self, plan_folder: Path, number: int) -> None:
        self._path = plan_folder / ARRAYS / str(number)
        self.output = self._path / "out"

    def write(self, lines: Iterable[str]) -> None:
        self._path.mkdir(exist_ok=True)
        (self._path / "jobs").write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")

    def remove(self) -> None:
        """Delete the folder. An element that starts after this does nothing."""
        shutil.rmtree(self._path, ignore_errors=True)

    def exited(self) -> set[int]:
        """The elements whose worker has ended by itself."""
        return {int(name[:-5]) for name in os.listdir(self._path) if name.endswith(".exit")}

    def take_back(self, index: int) -> bool:
        """Keep the element from ever starting. Returns False if it has started already."""
        start = self._path / f"{index}.start"
        try:
            start.symlink_to("jobs")  # an element makes a plain file
        except FileExistsError:
            return start.is_symlink()
        return True

    def report(self, index: int) -> JobReport:
        output = own if (own := self._path / f"out-{index}").exists() else self.output
        said = tail(output)
        if self.take_back(index):
            return JobReport(said=said)
        host, _, started = (self._path / f"{index}.start").read_text().partition(" ")
        status = None
        with suppress(FileNotFoundError, ValueError):
            status = int((self._path / f"{index}.exit").read_text())
        return JobReport(
            host=host,
            started=float(started or 0),
            status=status,
            results=read_results(self._path / f"{index}.json"),
            said=said,
            said_at=output.stat().st_mtime if said else 0.0,
        )
