"""Slurm and PBS as `Runner`s: one driver, over either `Queue`."""

import logging
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from srmflow.campaign.model import Campaign, Policy
from srmflow.errors import SchedulerError, SrmflowError
from srmflow.planning.access import Progress
from srmflow.planning.plan import Plan
from srmflow.runners.base import Observation, QueuedJob, Round, Tail
from srmflow.runners.batch import checks, steward, submit_hosts
from srmflow.runners.batch.arrays import ARRAYS, SCRIPT
from srmflow.runners.batch.job_settings import write_settings
from srmflow.runners.batch.lock import TURNS
from srmflow.runners.batch.order import (
    Order,
    campaign_prefix,
    make_order,
    options_by_attempt,
    partition_of,
    plan_prefix,
)
from srmflow.runners.batch.pbs import Pbs
from srmflow.runners.batch.queue import BatchJob, Queue, Size, SubmitRefused, client_environment
from srmflow.runners.batch.slurm import Slurm
from srmflow.runners.batch.state import ENDED, STATE, BatchState
from srmflow.runners.batch.turn import elements
from srmflow.runners.delivery import deliver_here
from srmflow.runners.folder import CANCELLED, log_file, plan_folders, runner_name
from srmflow.runners.job_credentials import pack
from srmflow.runners.new_folder import new_plan_folder
from srmflow.runners.rounds import forget_secrets
from srmflow.runners.site_command import site_command
from srmflow.runners.submit_commands import commands_of
from srmflow.runners.worker_executable import wrapper
from srmflow.worker.outcome import CheckResult
from srmflow.worker.stagger import OUTCOMES

_log = logging.getLogger(__name__)


class BatchRunner(steward.QueueRunner):
    def __init__(self) -> None:
        self._longest: dict[str, int] = {}
        """The time limit of each partition that was asked for."""

    def is_here(self) -> bool:
        return all(map(shutil.which, self.queue.programs[1:]))  # a site's wrapper may submit

    def check(self, campaign: Campaign) -> Iterator[CheckResult]:
        return checks.check(campaign, self._queue_of(campaign))

    def write(self, plan: Plan, *, trial: bool = False) -> Path:
        campaign = plan.campaign
        with new_plan_folder(plan, self.name) as (draft, final):
            folder = checks.usable_folder(final.absolute(), self.queue)
            with_proxy = any(one.asks_for_proxy for one in commands_of(plan).values())
            credentials = pack(plan.workflow.spec, draft, with_proxy=with_proxy)
            make_order(plan, self._queue_of(campaign), folder, trial=trial).save(draft)
            deliver_here(plan, draft)
            write_settings(draft, folder, credentials, campaign, trial=trial)
            shutil.copy(wrapper(SCRIPT), draft)
            for name in ("logs", ARRAYS, TURNS):
                (draft / name).mkdir()
            (draft / OUTCOMES).touch()
        return folder

    def start(self, campaign: Campaign, folder: Path) -> Round:
        order = Order.load(folder)
        queue = self.queue(order.wrapper)
        try:
            checks.dry_run(folder, order, queue)
            checks.fit_the_steward(folder, order, queue)
            self._end_orphaned_rounds(campaign)
        except SrmflowError:
            _end_unstarted(folder)
            raise
        BatchState(outcomes=bytearray(len(order.nodes))).save(folder)
        try:
            steward.take_turn(self, folder, "submit")
        except SubmitRefused as refusal:
            _end_unstarted(folder)
            queue.cancel(sorted({job.array_id for job in queue.poll() if job.name.startswith(order.prefix)}))
            raise checks.refused(queue, refusal) from refusal
        except SchedulerError as error:
            if not any(job.name.startswith(order.prefix) for job in queue.poll()):
                _end_unstarted(folder)
                raise
            _log.warning("warning: %s. The steward will submit what is missing.", error.message.rstrip("."))
        if submit_hosts.may_be_refused(folder, order) and not order.trial:
            _log.warning("The nodes may be unable to submit jobs. If so, a process on this host does that.")
            command = ["/bin/sh", str(folder / SCRIPT), "keeper"]
            subprocess.run(command, env=client_environment(), start_new_session=True, check=True)
        return self._round(order.prefix, folder)

    def wait(self, started: Round, progress: Progress) -> None:
        assert started.folder
        steward.take_turns(self, started.folder, progress)

    def observe(self, campaign: Campaign) -> Observation:
        folders = {plan_prefix(campaign, folder): folder for folder in self._folders(campaign)}
        listed, rounds, jobs = self._jobs(campaign), [], list[QueuedJob]()
        prefixes = {job.name.rpartition(".")[0] for job in listed}
        for prefix, folder in folders.items():
            if prefix in prefixes and self.may_live(folder):
                own = list(self._queued(folder, listed))
                if own or not submit_hosts.is_stranded(folder):
                    rounds.append(self._round(prefix, folder))
                    jobs += own
        return Observation([*rounds, *map(self._round, sorted(prefixes - folders.keys()))], jobs)

    def cancel(self, campaign: Campaign) -> Round | None:
        live = self.observe(campaign).rounds
        while folders := list(filter(self.may_live, self._folders(campaign))):
            for folder in folders:
                (folder / CANCELLED).touch()
            for folder in folders:
                steward.take_turn(self, folder, "login")
        steward.remove_jobs(self.queue(), [job.name for job in self._jobs(campaign)])
        return live[0] if live else None

    def was_started(self, folder: Path) -> bool:
        return (folder / STATE).exists()

    def may_live(self, folder: Path) -> bool:
        return self.was_started(folder) and not (folder / ENDED).exists()

    def cut_short(self, folder: Path) -> str:
        with suppress(FileNotFoundError):
            return (folder / ENDED).read_text()
        if not self.was_started(folder):
            return ""
        if said := submit_hosts.refusal(folder):
            return f"the run has no steward left, and the nodes may not submit one ({said})"
        return "the run has no steward left in the queue"

    def tails(self, campaign: Campaign, job: QueuedJob, scratch: Path) -> Sequence[Tail]:
        folders = filter(self.may_live, self._folders(campaign))
        files = [log_file(folder, job.tasks[0], job.attempt) for folder in folders]
        return [Tail(file) for file in [*filter(Path.exists, files)][-1:] or files[-1:]]

    def explain(self, job: QueuedJob) -> list[str]:
        reason = next((one.reason for one in self.queue().poll() if one.id == job.id), "")
        is_its_turn = reason in ("", "Priority", "Resources")
        return [] if is_its_turn else [f"{self.queue.title} gives the reason: {reason}"]

    def cores(self, policy: Policy) -> int:
        return self._size(policy).cpus

    def time_limit(self, policy: Policy) -> float | None:
        queue = self.queue()
        options = options_by_attempt(policy, queue)[0]
        if (where := partition_of(options)) not in self._longest:
            self._longest[where] = 0
            with suppress(SchedulerError):
                self._longest[where] = queue.limits(options).seconds
        return min(filter(None, [self._size(policy).seconds, self._longest[where]]), default=None)

    def _end_orphaned_rounds(self, campaign: Campaign) -> None:
        """End the rounds that have lost all their stewards, so that their credentials do not lie around."""
        if not (unended := set(filter(self.may_live, self._folders(campaign)))):
            return
        for folder in unended - {one.folder for one in self.observe(campaign).rounds}:
            steward.end(folder, self.cut_short(folder))
            forget_secrets(folder)
            prefix = plan_prefix(campaign, folder)
            self.queue().cancel([job.id for job in self._jobs(campaign) if job.name.startswith(prefix)])

    def _size(self, policy: Policy) -> Size:
        usual, queue = Size(cpus=super().cores(policy)), self.queue()
        with suppress(ValueError):  # which `check` reports
            return queue.size(options_by_attempt(policy, queue)[0], usual)
        return usual

    def _queue_of(self, campaign: Campaign) -> Queue:
        return self.queue(site_command(campaign) if campaign.submit.command else ())

    def _folders(self, campaign: Campaign) -> list[Path]:
        return [folder for folder in plan_folders(campaign) if runner_name(folder) == self.name]

    def _jobs(self, campaign: Campaign) -> list[BatchJob]:
        prefix = campaign_prefix(campaign)
        return [job for job in self.queue().poll() if job.name.startswith(prefix) and job.state != "ended"]

    def _round(self, prefix: str, folder: Path | None = None) -> Round:
        return Round(self.name, prefix, f"{self.queue.title} run {prefix}", folder)

    def _queued(self, folder: Path, listed: Sequence[BatchJob]) -> Iterator[QueuedJob]:
        order, state = Order.load(folder), BatchState.load(folder)
        for one in elements(order.prefix, state, listed):
            if (job := one.job) and job.state != "ended":
                attempt = state.attempt(order.nodes, one.node)
                yield QueuedJob(
                    id=job.id,
                    tasks=attempt.tasks,
                    state=job.state,
                    since=job.since or state.arrays[one.number].submitted,
                    host=job.host,
                    attempt=attempt.number,
                    hold_reason=job.reason if job.state == "held" else "",
                    held_by_user=job.held_by_user,
                    scheduler=self.name,
                )


def _end_unstarted(folder: Path) -> None:
    """End a round that has not begun, which also deletes its settings."""
    (folder / STATE).unlink(missing_ok=True)
    steward.end(folder, "")


class SlurmRunner(BatchRunner):
    name, queue, release_command = Slurm.name, Slurm, "scontrol release"


class PbsRunner(BatchRunner):
    name, queue, release_command = Pbs.name, Pbs, "qrls"
