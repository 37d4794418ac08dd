"""What a task's job prints: from its machine while it runs, and from the plan's folder afterwards."""

import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import NamedTuple

from srmflow.campaign.model import Campaign
from srmflow.errors import SchedulerError, UsageError
from srmflow.monitoring.activity import Activity, observe
from srmflow.monitoring.reasons import whereabouts
from srmflow.planning.access import opened
from srmflow.planning.selection import select_one
from srmflow.runners import journal, registry
from srmflow.runners.base import QueuedJob
from srmflow.tasks.durations import duration
from srmflow.worker.result import AttemptResult

Tell = Callable[[str], None]
"""Takes a sentence that is ours, and not the job's."""

_BLOCK = 1 << 20
_GLANCE_SECONDS = 0.2
_STARTING = 5
"""So many failed fetches in a row may only mean that the job's files are on their way."""


class Piece(NamedTuple):
    """Some output. The pieces of one stream follow one another."""

    stream: int
    data: bytes


def output(campaign: Campaign, task: str, tell: Tell, *, follow: bool) -> tuple[str, Generator[Piece]]:
    """The task's id, and the output of its running job or else of its last attempt."""
    activity = observe(campaign)
    if task not in activity.job_of and task not in activity.latest:
        with opened(campaign) as (_, workflow):
            task = select_one(workflow.series, task).id
    if activity.scheduler_error:
        tell(f"The scheduler did not answer, so a running job cannot be seen: {activity.scheduler_error}")
    if follow and activity.awaits(task):
        tell(f"Waiting for {task} to start.")
        began = time.monotonic()
        while activity.awaits(task):
            time.sleep(_pause(began))
            activity = observe(campaign)
    job = activity.job_of.get(task)
    if job and job.state == "running":
        tell(f"{task}, attempt {job.attempt}: {whereabouts(job, time.time())}")
        return task, _running(campaign, job, tell, follow)
    return task, _ended(activity, task, tell)


def _ended(activity: Activity, task: str, tell: Tell) -> Generator[Piece]:
    attempts = [result for result in reversed(activity.results) if result.task == task]
    if not attempts:
        if activity.awaits(task):
            raise UsageError(f"{task} has not started yet", "Wait for it with -f.")
        raise UsageError(
            f"no attempt at {task} has ended here, and none is running",
            "Logs stay in the state folder of whoever ran it. `srmflow why` says what became of the task.",
        )
    last = next((one for one in attempts if one.status != "skipped"), attempts[0])
    took = f" after {duration(last.ended - last.started)}" if last.started else ""
    ending = f"{last.status} on {last.host or 'no machine'}{took}"
    tell(f"{task}, attempt {last.attempt}: {ending}: {last.message}".removesuffix(": "))
    if files := _files_of(activity, last):
        yield from _Reader().news([file] for file in files)
    else:
        tell("The plan's folder has no log of it. See `output` and `error`, if [condor] sets them.")
        yield Piece(0, (last.stdout + last.stderr).encode(errors="replace"))


def _running(campaign: Campaign, job: QueuedJob, tell: Tell, follow: bool) -> Generator[Piece]:
    reader = _Reader()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="srmflow-")))
        tails = registry.named(job.scheduler).tails(campaign, job, folder)
        files = [stack.enter_context(closing(tail)).files() for tail in tails]
        if not follow:
            troubles = [tail.wait() for tail in tails]
            yield from reader.news(files)
            if trouble := max(troubles, default=""):
                raise SchedulerError(
                    f"cannot fetch the job's output: {trouble}", "Try again, or wait with -f."
                )
            return
        began, failures = time.monotonic(), 0
        while follow:
            for _ in range(round(_pause(began) / _GLANCE_SECONDS)):
                yield from reader.news(files)
                time.sleep(_GLANCE_SECONDS)
            follow = observe(campaign).may_still_run(job)
            files = [tail.files() for tail in tails]
            yield from reader.news(files)
            trouble = max((tail.keep_up() for tail in tails if follow), default="")
            if (failures := failures + 1 if trouble else 0) == _STARTING:
                tell(f"The output cannot be fetched, so it may come only when the job ends: {trouble}")
    tell("The job has stopped running. `srmflow why` says what came of it.")


def _pause(began: float) -> float:
    """The seconds between two questions to the scheduler. They grow, to spare a shared one."""
    return min(1 + (time.monotonic() - began) / 30, 30)


class _Reader:
    """Each of a stream's files holds a beginning of it. What any has beyond the part shown is news."""

    def __init__(self) -> None:
        self._shown: dict[int, int] = defaultdict(int)

    def news(self, streams: Iterable[Sequence[Path]]) -> Iterator[Piece]:
        for stream, files in enumerate(streams):
            for path in files:
                with suppress(FileNotFoundError), path.open("rb") as file:
                    file.seek(self._shown[stream])
                    while data := file.read(_BLOCK):
                        self._shown[stream] += len(data)
                        yield Piece(stream, data)


def log_of(activity: Activity, attempt: AttemptResult) -> str | None:
    """The file that holds all that an attempt wrote to standard error."""
    return next(map(str, reversed(_files_of(activity, attempt))), None)


def _files_of(activity: Activity, attempt: AttemptResult) -> list[Path]:
    """The logs of an attempt that has ended, standard output first. The tasks of a bundle share theirs."""
    plan = next(folder for folder, results in activity.journals.items() if attempt in results)
    if not attempt.host:
        return []
    logs = registry.of_folder(plan).logs
    return logs(plan, attempt.task, attempt) or logs(plan, journal.first_of_job(plan, attempt), attempt)
