"""The stand-in's jobs, and what `qstat -f` says of them."""

import os
import signal
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

SERVER = "pbs.example.org"
_STATUSES = {"openpbs": {"mem": -27, "walltime": -29}, "torque": {"mem": -10, "walltime": -11}}
_KILL_SECONDS = 2


@dataclass
class Job:
    """A single job, or one element of an array."""

    number: int
    position: int | None
    name: str
    script: Path
    output: str
    resources: dict[str, str]
    not_before: float = 0.0
    after: int | None = None
    """The number of the job or array that must end first."""
    holds: str = ""
    state: str = "Q"
    started: float = 0.0
    status: int | None = None
    process: subprocess.Popen[bytes] | None = None
    kill_at: float | None = None
    last_words: list[str] = field(default_factory=list)

    @property
    def id(self) -> str:
        return f"{self.number}{'' if self.position is None else f'[{self.position}]'}.{SERVER}"

    @property
    def array_id(self) -> str:
        return f"{self.number}{'' if self.position is None else '[]'}.{SERVER}"

    @property
    def spool(self) -> Path:
        return self.script.with_name(f"{self.id}.OU")

    def start(self, dialect: str) -> None:
        """In the home folder, with none of the submitter's variables."""
        variables = {name: os.environ[name] for name in ("HOME", "USER", "TMPDIR")}
        variables |= {"PATH": "/usr/bin:/bin", "PBS_JOBID": self.id}
        if self.position is not None:
            variables["PBS_ARRAYID" if dialect == "torque" else "PBS_ARRAY_INDEX"] = str(self.position)
        with self.spool.open("wb") as spool:
            self.process = subprocess.Popen(
                ["/bin/sh", self.script],
                cwd=variables["HOME"],
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=spool,
                stderr=spool,
                start_new_session=True,
            )
        self.state, self.started = "R", time.time()

    def stop(self, dialect: str, limit: str = "") -> None:
        """For exceeding `mem` or `walltime`, or else as by `qdel`."""
        if self.kill_at is None:
            self.status, self.kill_at = _STATUSES[dialect].get(limit, 271), time.time() + _KILL_SECONDS
            self.last_words = [f"=>> PBS: job killed: {limit} 1 exceeded limit 0\n"] if limit else []
            self._signal(signal.SIGTERM)

    def has_ended(self) -> bool:
        """If so, its output has been delivered, which PBS does only at the end."""
        assert self.process
        if self.kill_at and time.time() > self.kill_at:
            self._signal(signal.SIGKILL)
        if self.process.poll() is None:
            return False
        self._signal(signal.SIGKILL)
        self.status = self.process.returncode if self.status is None else self.status
        with suppress(FileNotFoundError):
            Path(self.output).write_text(self.spool.read_text() + "".join(self.last_words))
        return True

    def describe(self, dialect: str) -> str:
        is_torque = dialect == "torque"
        waits = self.state == "Q" and (
            "H" if self.holds or self.after else "W" if self.not_before > time.time() else ""
        )
        attributes = {
            "Job_Name": f"{self.name}-{self.position}"
            if is_torque and self.position is not None
            else self.name,
            "job_state": waits or self.state,
            "Hold_Types": self.holds or ("s" if self.after else "n"),
            "depend": self.after and f"afterany:{self.after}.{SERVER}",
            "exec_host": self.started and "node1/0",
            "start_time" if is_torque else "stime": self.started and time.ctime(self.started),
            "exit_status" if is_torque else "Exit_status": self.status is not None and str(self.status),
            "comment": self.holds == "s" and "job held, too many failed attempts to run",
            "Output_Path": f"localhost:{self.output}",
        }
        return record(f"Job Id: {self.id}", {key: value for key, value in attributes.items() if value})

    def _signal(self, number: int) -> None:
        if self.process:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, number)


def record(heading: str, attributes: dict[str, object]) -> str:
    """Long lines are broken anywhere, and go on after a tab."""
    lines = (f"    {key} = {value}" for key, value in attributes.items())
    broken = ("\n\t".join(line[start : start + 44] for start in range(0, len(line), 44)) for line in lines)
    return "\n".join([heading, *broken, "", ""])
