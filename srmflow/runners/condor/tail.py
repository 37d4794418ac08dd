"""Fetches what a running job prints, with `condor_tail`."""

import subprocess
from contextlib import suppress
from pathlib import Path

from srmflow.campaign.model import Campaign
from srmflow.errors import SchedulerError
from srmflow.runners.base import QueuedJob, Tail
from srmflow.runners.condor.layout import node_name
from srmflow.runners.folder import plan_folders

STREAMS = ("out", "err")
_ALL_BYTES = str(1 << 30)
_SECONDS = 120


class CondorTail(Tail):
    """One of a job's `STREAMS`, from its first byte on, in a file of `folder`.

    It is fetched whole each time, because `condor_tail -follow` loses its place in standard output.
    """

    def __init__(self, campaign: Campaign, job: QueuedJob, stream: str, folder: Path) -> None:
        self.file = folder / stream
        self._campaign, self._errors = campaign, folder / f"{stream}.errors"
        node, cluster = node_name(job.tasks).rstrip("~"), job.id.partition(".")[0]
        self._at_home = f"logs/*/{node}*.{cluster}.{stream}"
        options = ["-name", job.server] if job.server else []
        options += ["-stderr"] if stream == "err" else []
        self._command = ["condor_tail", "-maxbytes", _ALL_BYTES, *options, job.id]
        self._start()

    def _start(self) -> None:
        with self.file.open("wb") as output, self._errors.open("wb") as errors:
            try:
                self._process = subprocess.Popen(
                    self._command, stdin=subprocess.DEVNULL, stdout=output, stderr=errors
                )
            except OSError as error:
                raise SchedulerError(
                    f"cannot start condor_tail: {error.strerror}", "Ask again when the job has ended."
                ) from error

    def files(self) -> list[Path]:
        return [self.file, *self._returned()]

    def _returned(self) -> list[Path]:
        """Where HTCondor puts the stream when the job ends, or at once with `stream_output`."""
        return [file for plan in plan_folders(self._campaign) for file in plan.glob(self._at_home)]

    def wait(self) -> str:
        if any(file.stat().st_size for file in self._returned()):
            return ""
        with suppress(subprocess.TimeoutExpired):
            return self._why() if self._process.wait(_SECONDS) else ""
        return f"it did not answer in {_SECONDS} s"

    def keep_up(self) -> str:
        if self._process.poll() is None:
            return ""
        why = self._why() if self._process.returncode else ""
        self._start()
        return why

    def _why(self) -> str:
        return " ".join(self._errors.read_text(errors="replace").split()) or "it gave no reason"

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
