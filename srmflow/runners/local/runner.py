"""This machine as a `Runner`. It has no queue, so its jobs run while `wait` is being called."""

import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from srmflow.campaign.model import Campaign
from srmflow.errors import UsageError
from srmflow.planning.access import Progress
from srmflow.planning.plan import Plan
from srmflow.runners import rounds
from srmflow.runners.base import LOCAL, Observation, QueuedJob, Round, Runner, Tail
from srmflow.runners.delivery import deliver_here
from srmflow.runners.folder import CANCELLED, log_file, plan_folders
from srmflow.runners.local import running_jobs
from srmflow.runners.new_folder import new_plan_folder
from srmflow.runners.policy.timing import CANCEL_SECONDS
from srmflow.runners.run_state import RunState
from srmflow.worker.outcome import CheckResult


class LocalRunner(Runner):
    name = LOCAL

    def __init__(self, jobs: int = 1, *, echo: bool = False) -> None:
        """At most `jobs` run at once. With `echo`, their logs go to standard error."""
        self._jobs, self._echo = jobs, echo
        self._plans: dict[Path, Plan] = {}
        """Those that have not run yet."""

    def is_here(self) -> bool:
        return True

    def check(self, campaign: Campaign) -> Iterable[CheckResult]:
        return []

    def write(self, plan: Plan, *, trial: bool = False) -> Path:
        with new_plan_folder(plan, self.name) as (draft, folder):
            (draft / "logs").mkdir()
            deliver_here(plan, draft)
        self._plans[folder] = plan
        return folder

    def start(self, campaign: Campaign, folder: Path) -> Round:
        return Round(self.name, folder.name, "`srmflow run`", folder)

    def wait(self, started: Round, progress: Progress) -> None:
        """Run the jobs, and those of the rounds that follow, since nobody else would."""
        while self._plans:
            folder = min(self._plans)
            try:
                self._run(self._plans.pop(folder), folder, progress)
            except BaseException:
                for one in RunState.of(folder).rounds:
                    rounds.forget_secrets(one)
                raise

    def _run(self, plan: Plan, folder: Path, progress: Progress) -> None:
        from srmflow.runners.local.scheduling import LocalRun  # `status` needs none of it

        run = LocalRun(plan, folder, self._echo)
        with run.writing(), running_jobs.attended(folder):
            run.until_ended(self._jobs, progress)
            if not run.trouble:
                rounds.finish_patiently(self, folder)
        if run.trouble:
            raise UsageError(
                f"cannot go on running jobs from {folder}: {run.trouble}",
                "If a disk is full, free some space, or choose another with `state_dir` under [submit] or "
                "with $TMPDIR. Then run again: what is done stays done.",
            )

    def observe(self, campaign: Campaign) -> Observation:
        folders = self._live(campaign)
        jobs = [
            QueuedJob("", job.tasks, "running", job.started, job.host, job.attempt)
            for folder in folders
            for job in running_jobs.running(folder)
        ]
        return Observation([self.start(campaign, folder) for folder in folders], jobs)

    def cancel(self, campaign: Campaign) -> Round | None:
        folders, deadline = self._live(campaign), time.monotonic() + CANCEL_SECONDS
        for folder in folders:
            (folder / CANCELLED).touch()
        while any(map(self.may_live, folders)) and time.monotonic() < deadline:
            time.sleep(0.1)
        return self.start(campaign, folders[0]) if folders else None

    def was_started(self, folder: Path) -> bool:
        return True

    def may_live(self, folder: Path) -> bool:
        return running_jobs.is_attended(folder)

    def cut_short(self, folder: Path) -> str:
        return "the run was cancelled" if (folder / CANCELLED).exists() else ""

    def tails(self, campaign: Campaign, job: QueuedJob, scratch: Path) -> Sequence[Tail]:
        files = [log_file(folder, job.tasks[0], job.attempt) for folder in self._live(campaign)]
        return [Tail(file) for file in files if file.exists()][-1:]

    def _live(self, campaign: Campaign) -> list[Path]:
        return list(filter(self.may_live, plan_folders(campaign)))
