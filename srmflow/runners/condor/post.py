"""Judges a failed attempt of a node: names its cause, journals it, prepares the retry, asks the breaker.

`wrappers/srmflow-post` runs this in the plan's folder. A scheduler that does not answer costs only detail.
"""

import json
import logging
import re
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from srmflow.errors import SchedulerError
from srmflow.runners import journal
from srmflow.runners.base import JobRemoval, QueuedJob
from srmflow.runners.condor import halting, layout, pausing
from srmflow.runners.condor.jobs import host_of, queued_jobs
from srmflow.runners.condor.next_attempt import Adjustments
from srmflow.runners.condor.removal import RUNNING, Ad, why_removed
from srmflow.runners.condor.tools import condor
from srmflow.runners.folder import tail
from srmflow.runners.policy import breaker, downtime, retry
from srmflow.storage.atomic_write import atomic_write
from srmflow.tasks.series import group_of
from srmflow.worker.result import AttemptResult, read_results

_NOT_SUBMITTED, _REMOVED = -1001, -1002
"""What DAGMan gives in place of an exit status."""
_FRESH_SECONDS = 300
_SUBMIT_ERROR = re.compile(r"(?i)(?:submit error|from submit|failed to submit job \S+):[ \t]*(\S.*)")


@dataclass
class FailedJob:
    """A node's job that did not exit with 0."""

    folder: Path
    node: str
    job: str
    status: int
    attempt: int
    log: str
    """Its files, without their suffix."""

    def __post_init__(self) -> None:
        self.rules = layout.DagRules.load(self.folder)
        self.tasks = layout.tasks_of(self.folder, self.node)
        self.group = self.rules.key_of(self.tasks[0])
        self.limits = self.rules.limits[self.group]

    def judge(self) -> int:
        results = self._results()
        if downtime.excuses(self.folder, results):
            pausing.begin(self.folder)
            journal.append(self.folder, results)
            return layout.REPEAT
        failures = [result for result in results if result.status == "failed"]
        causes = {failure.cause for failure in failures}
        may_match = "no-match" in causes and (self.limits.varies or bool(self._siblings))
        withdrawn = breaker.series_of(self.tasks[0]) in breaker.stopped_series(self.folder)
        again = not (withdrawn or breaker.stopped(self.folder)) and retry.try_again(
            causes, self.attempt, self.limits.retries, may_match=may_match
        )
        if again:
            self._prepare_retry(failures)
        journal.append(self.folder, results)
        with suppress(SchedulerError):
            halting.ask_breaker(self.folder, self.rules, group_of(self.tasks[0]), self._pool)
        return layout.RETRY if again else layout.GIVE_UP

    def _results(self) -> list[AttemptResult]:
        if self.status <= _NOT_SUBMITTED:
            cause, message, hold_reason = self._scheduler_cause()
            more = {"hold_reason": hold_reason, **self._whereabouts()}
            return [
                AttemptResult(task, self.attempt, "failed", "scheduler", cause, message, **more)
                for task in self.tasks
            ]
        reported = read_results(self.folder / f"{self.log}.json")
        return journal.completed(reported, self.status, self._unreported)

    def _unreported(self) -> AttemptResult:
        return AttemptResult(
            self.tasks[0], self.attempt, stderr=tail(self.folder / f"{self.log}.err"), **self._whereabouts()
        )

    def _whereabouts(self) -> dict[str, Any]:
        now = time.time()
        started = float(self._ad.get("JobCurrentStartDate", now))
        return {"host": host_of(self._ad), "started": started, "ended": now}

    def _scheduler_cause(self) -> JobRemoval:
        if self.status == _NOT_SUBMITTED:
            return _refusal(self.folder)
        if self.status != _REMOVED:
            return JobRemoval("internal", f"DAGMan gave the job the status {self.status}")
        removal = why_removed(self._ad, time.time())
        if removal.cause != "no-match":
            return removal
        from srmflow.runners.condor.matching import explain_idle

        own = self.node if self.attempt else self.group  # first attempts all ask for the same
        lines = self._cached(f"{own}.{self.attempt}.unmatched", lambda: explain_idle(self.job))
        return removal._replace(message=" ".join([f"{removal.message}.", *lines])) if lines else removal

    def _prepare_retry(self, failures: list[AttemptResult]) -> None:
        adjustments = Adjustments.load(self.folder, self.node) if self.attempt else Adjustments()
        for cause, failure in {failure.cause: failure for failure in failures}.items():
            before, ad = adjustments, self._ad if cause in ("memory", "disk", "time") else {}
            adjustments = adjustments.grown(cause, ad, self.limits)
            adjustments = adjustments.avoiding_machine(
                failure, self._pool(), self._proven_machines({*adjustments.avoid, failure.host}), self.limits
            )
            failure.message += adjustments.news(before, cause)
        adjustments.save(self.folder, self.node)

    def _proven_machines(self, besides: set[str]) -> set[str]:
        """Other machines that have taken jobs of this group."""
        recent = journal.read_journal(self.folder, halting.RECENT_BYTES)
        hosts = {result.host for result in recent if self.rules.key_of(result.task) == self.group}
        return hosts - besides - {""} or {job.host for job in self._siblings} - besides - {""}

    def _pool(self) -> list[str]:
        return self._cached("machines", lambda: sorted({*condor("condor_status", "-af", "Machine").split()}))

    @cached_property
    def _siblings(self) -> list[QueuedJob]:
        with suppress(SchedulerError):
            return queued_jobs(
                f'{self.rules.jobs} && SrmflowGroup == "{self.group}" && JobStatus == {RUNNING}'
            )
        return []

    @cached_property
    def _ad(self) -> Ad:
        if self.status == _NOT_SUBMITTED:
            return {}
        from srmflow.runners.condor import ads

        with suppress(SchedulerError):
            return ads.evaluated(ad) if (ad := ads.job_ad(self.job)) else {}
        return {}

    def _cached(self, name: str, ask: Callable[[], list[str]]) -> list[str]:
        """An answer of the collector, which a thousand failures must not ask a thousand times."""
        file = self.folder / layout.LEARNED / f"{name}.json"
        with suppress(FileNotFoundError, ValueError):
            if time.time() - file.stat().st_mtime < _FRESH_SECONDS:
                return list(json.loads(file.read_bytes()))
        answer = []
        with suppress(SchedulerError):
            answer = ask()
        atomic_write(file, json.dumps(answer))
        return answer


def _refusal(folder: Path) -> JobRemoval:
    log = folder / f"{layout.DAG}.dagman.out"
    errors = _SUBMIT_ERROR.findall(tail(log, 1 << 16))
    if not errors:
        return JobRemoval("submit", f"HTCondor refused the job: see {log}")
    cause = "credential" if "proxy" in errors[-1].lower() else "submit"
    return JobRemoval(cause, f"HTCondor refused the job: {errors[-1].strip()}")


if __name__ == "__main__":
    logging.disable()  # post.log is for errors
    node, job, status, attempt, log = sys.argv[1:]
    sys.exit(FailedJob(Path.cwd(), node, job, int(status), int(attempt), log).judge())
