"""HTCondor's own commands, which always match the site's version and way of authentication."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from srmflow.errors import SchedulerError
from srmflow.runners.site_command import run_command


def condor(
    program: str, *arguments: str, folder: Path | None = None, variables: Mapping[str, str] | None = None
) -> str:
    """The command's output. Raises SchedulerError unless it succeeds."""
    try:
        ended = run_command([program, *arguments], folder, {**os.environ, **(variables or {})})
    except OSError as error:
        raise SchedulerError(
            f"cannot start {program}: {error.strerror}",
            "Work on an HTCondor access point, or run the tasks on this machine with `srmflow run`.",
        ) from error
    if ended.returncode:
        said = " ".join((ended.stderr.strip() or ended.stdout).split())[:600]
        raise SchedulerError(f"{program} failed: {said}", "See whether `condor_q` works here.")
    return ended.stdout


@dataclass(frozen=True)
class Schedd:
    """The scheduler of one access point. Without a name, it is the site's default."""

    name: str = ""

    def run(self, program: str, *arguments: str) -> str:
        """For commands that take `-name`: condor_q, condor_rm, condor_history, condor_tail and the like."""
        return condor(program, *(("-name", self.name) if self.name else ()), *arguments)

    def query(self, constraint: str, attributes: Sequence[str]) -> list[dict[str, Any]]:
        """Some attributes of the jobs in the queue."""
        options = ("-allusers", "-constraint", constraint, "-json", "-attributes", ",".join(attributes))
        text = self.run("condor_q", *options)
        try:
            return list(json.loads(text)) if text.strip() else []
        except ValueError as error:
            raise SchedulerError(
                f"condor_q gave no JSON: {text[:200]!r}", "Name the scheduler as `schedd` under [submit]."
            ) from error

    @property
    def variables(self) -> dict[str, str]:
        """The variables that send condor_submit_dag to it. DAGMan and its scripts inherit them."""
        return {"_CONDOR_SCHEDD_HOST": self.name} if self.name else {}


DEFAULT_SCHEDD = Schedd()
