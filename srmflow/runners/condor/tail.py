"""Fetches what a running job prints, with `condor_tail`."""

import subprocess
from contextlib import suppress
from pathlib import Path

from srmflow.campaign.model import Campaign
from srmflow.errors import SchedulerError
from srmflow.runners.condor.jobs import QueuedJob
from srmflow.runners.condor.layout import node_name
from srmflow.runners.folder import plan_folders

STREAMS = ("out", "err")
_ALL_BYTES = str(1 << 30)
_SECONDS = 120


class Tail:
    """One of a job's `STREAMS`, from its first byte on, in a file of `folder`.

    It is fetched whole each time, because `condor_tail -follow` loses its place in standard output.
    """

    def __init__(self, campaign: Campaign, job: QueuedJob, stream: str, folder: Path) -> None:
        self.fetched = folder / stream
        self._campaign, self._complaint = campaign, folder / f"{stream}.complaint"
        self._at_home = f"logs/*/{node_name(job.tasks)}.{job.id.partition('.')[0]}.{stream}"
        options = ["-maxbytes", _ALL_BYTES, *["-stderr"] * (stream == "err")]
        self._command = ["condor_tail", *["-name", job.schedd.name] * bool(job.schedd.name), *options, job.id]
        self._start()

    def _start(self) -> None:
        with self.fetched.open("wb") as output, self._complaint.open("wb") as complaint:
            try:
                self._process = subprocess.Popen(
                    self._command, stdin=subprocess.DEVNULL, stdout=output, stderr=complaint
                )
            except OSError as error:
                raise SchedulerError(
                    f"cannot start condor_tail: {error.strerror}", "Ask again when the job has ended."
                ) from error

    def at_home(self) -> list[Path]:
        """Where HTCondor puts the stream when the job ends, or at once with `stream_output`."""
        return [file for plan in plan_folders(self._campaign) for file in plan.glob(self._at_home)]

    def wait(self) -> str:
        """Why it failed, or nothing."""
        with suppress(subprocess.TimeoutExpired):
            return self._why() if self._process.wait(_SECONDS) else ""
        return f"it did not answer in {_SECONDS} s"

    def keep_up(self) -> str:
        """Fetch it again, once the last fetch has ended. Returns why that failed."""
        if self._process.poll() is None:
            return ""
        why = self.wait()
        self._start()
        return why

    def _why(self) -> str:
        return " ".join(self._complaint.read_text(errors="replace").split()) or "it gave no reason"

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
