"""Runs the bundled worker as a job would: in a fresh folder, with nothing of srmflow on its path."""

import contextlib
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from support.expect import eventually

from srmflow.planning.wrapped import missing_ids
from srmflow.runners.worker_executable import write_worker
from srmflow.storage.settings import Transfer
from srmflow.storage.store import connect

WRITE = "echo run $RUN a >a; echo run $RUN b >b"
PAUSE = "touch paused; until [ -e resume ]; do sleep 0.05; done"
UPLOAD = r"\.a\.srmflow-upload-"
RECORD = r"/_srmflow/events/_0/1~"


def outputs_of(run):
    return {name: f"run {run} {name}\n".encode() for name in "ab"}


class Job:
    def __init__(self, command, folder, env, log):
        self.folder, self._log = folder, log
        self._mark = f"TEST_JOB={folder}\0".encode()
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
        with self._log.open("wb") as file:
            self.process = subprocess.Popen(
                command,
                cwd=folder,
                env={**inherited, "TEST_JOB": str(folder), **env},
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
            )

    @property
    def log(self):
        return self._log.read_text()

    @property
    def result(self):
        [result] = json.loads((self.folder / "srmflow-result.json").read_text())["results"]
        return result

    def processes(self):
        """The worker, and all that it has started."""
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if self._mark in (process / "environ").read_bytes():
                    found.append(process)
        return found

    def until(self, condition, seconds=120):
        eventually(lambda: condition() or self.process.poll() is not None, seconds)
        assert self.process.poll() is None, self.log
        return self

    def paused(self):
        return self.until((self.folder / "paused").exists)

    def retrying(self, seconds=120):
        return self.until(lambda: "trying again" in self.log, seconds)

    def resume(self):
        (self.folder / "resume").touch()
        return self

    def ends(self, status=0):
        """The result, after insisting on the status, on no traceback and on no process left."""
        assert self.process.wait(180) == status, self.log
        assert "Traceback" not in self.log, self.log
        eventually(lambda: not self.processes())
        return self.result


class Site:
    """A new folder on the grid. The payload of event 1 finds the number of its execution in $RUN."""

    def __init__(self, grid, bundle, scratch):
        self.grid, self.bundle, self.scratch = grid, bundle, scratch
        self.folder = Path(tempfile.mkdtemp(dir=grid.data))
        self.jobs = []
        (scratch / "runs").touch()

    def url(self, protocol):
        return str(self.folder) if protocol == "folder" else self.grid.url(protocol, self.folder)

    def start(self, protocol, script=WRITE, *flags, outputs="ab", env=None, scratch=None):
        """`protocol` may be a whole URL."""
        runs = self.scratch / "runs"
        command = [
            *(self.bundle, "--storage", protocol if "/" in protocol else self.url(protocol), "--id", "1"),
            *(f"--out={name}={name}" for name in outputs),
            *flags,
            *("--", "sh", "-c", f"echo >>{runs}; RUN=$(wc -l <{runs}); {script}"),
        ]
        folder = Path(tempfile.mkdtemp(dir=scratch or self.scratch))
        self.jobs.append(Job(command, folder, env or {}, self.scratch / f"{len(self.jobs)}.log"))
        return self.jobs[-1]

    @property
    def runs(self):
        return (self.scratch / "runs").stat().st_size

    def stored(self):
        return {path.name: path.read_bytes() for path in self.folder.glob("[!._]*") if path.is_file()}

    def hidden(self, kind):
        return sorted(self.folder.glob(f".*.srmflow-{kind}-*"))

    def records(self):
        return [json.loads(path.read_bytes()) for path in self.folder.glob("_srmflow/events/_0/1~3~[0-9]*")]

    def is_done(self):
        with connect(str(self.folder), Transfer()) as store:
            return not missing_ids(store, [1])


@pytest.fixture(scope="session")
def bundle(tmp_path_factory):
    path = tmp_path_factory.mktemp("bundle") / "srmflow-worker"
    write_worker(path)
    return path


@pytest.fixture
def site(grid_env, bundle, tmp_path):
    made = Site(grid_env, bundle, tmp_path)
    yield made
    for job in made.jobs:
        job.process.kill()
        job.process.wait()
        shutil.rmtree(job.folder)
    shutil.rmtree(made.folder)
