"""The workers of `srmflow run`, as it sees them. `worker/slot.py` is their other end."""

import json
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from srmflow.runners.folder import WORKER
from srmflow.worker.slot import JobRequest

_PATHS = (
    "X509_USER_PROXY",
    "X509_CERT_DIR",
    "BEARER_TOKEN_FILE",
    "SRMFLOW_GFAL2_SETUP",
    "AWS_CA_BUNDLE",
    "AWS_CONFIG_FILE",
    "AWS_SHARED_CREDENTIALS_FILE",
)


class Slot:
    """Runs one job at a time, with the worker of a plan's folder."""

    def __init__(self, plan_folder: Path) -> None:
        paths = {name: os.path.abspath(os.environ[name]) for name in _PATHS if os.environ.get(name)}
        with (plan_folder / "slots.log").open("ab") as log:
            self._process = subprocess.Popen(
                ["/bin/sh", str(plan_folder / WORKER), "slot"],
                cwd=plan_folder,
                env={"SRMFLOW_PYTHON": sys.executable, **os.environ, **paths},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
            )

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def run(self, request: JobRequest) -> int:
        """The job's exit status, or minus its signal. The slot may have ended with it."""
        assert self._process.stdin
        assert self._process.stdout
        with suppress(BrokenPipeError):
            self._process.stdin.write(json.dumps(request).encode() + b"\n")
        return 0 if self._process.stdout.readline() else self._process.wait()

    def interrupt(self) -> None:
        self._process.terminate()

    def close(self) -> None:
        self._process.communicate()
