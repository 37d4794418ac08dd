"""Runs a plan on this machine, with the same worker that HTCondor would start."""

import os
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any, NamedTuple

from srmflow.planning.access import Progress
from srmflow.planning.plan import Plan
from srmflow.runners import breaker, journal
from srmflow.runners.folder import WORKER, new_plan_folder
from srmflow.runners.tape import recall
from srmflow.runners.tape.offline import cold_inputs, exposed_groups
from srmflow.storage.store import connect
from srmflow.worker.causes import CAUSES
from srmflow.worker.job import JOB_FILE
from srmflow.worker.result import RESULT_FILE, Result, machine, read_results

_PATHS = ("X509_USER_PROXY", "X509_CERT_DIR", "BEARER_TOKEN_FILE", "SRMFLOW_GFAL2_SETUP")


class _Job(NamedTuple):
    node: int
    attempt: int
    started: float
    process: subprocess.Popen[bytes]
    scratch: tempfile.TemporaryDirectory[str]


def run_plan(plan: Plan, jobs: int, progress: Progress, *, echo: bool = False) -> Path:
    """Returns the plan's folder, which holds the journal. With `echo`, jobs write to standard error."""
    with new_plan_folder(plan) as (draft, folder):
        (draft / "logs").mkdir()
    _Run(plan, folder, echo).until_ended(jobs, progress)
    return folder


@dataclass
class _Run:
    plan: Plan
    folder: Path
    echo: bool
    results: list[Result] = field(default_factory=list)
    running: dict[Future[int], _Job] = field(default_factory=dict)
    succeeded: dict[int, bool] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.order = TopologicalSorter({index: node.parents for index, node in enumerate(self.plan.nodes)})
        self.order.prepare()
        self.waiting: deque[tuple[int, int]] = deque()
        self.tape = recall.RecallState(set(), set())
        self.gated: list[int] = []

    def until_ended(self, jobs: int, progress: Progress) -> None:
        with ThreadPoolExecutor(jobs + 1) as pool, ExitStack() as stack:
            stack.callback(self._stop_all)
            polls = self._recalls(stack)
            poll = pool.submit(next, polls, None) if self.tape.waiting else None
            while True:
                self._queue_ready()
                progress(len(self.succeeded), len(self.plan.nodes))
                while self.waiting and len(self.running) < jobs and not breaker.stopped(self.folder):
                    job = self._start(*self.waiting.popleft())
                    self.running[pool.submit(job.process.wait)] = job
                if not self.running and (not poll or breaker.stopped(self.folder)):
                    return
                awaited: list[Future[Any]] = [*self.running, *filter(None, [poll])]
                for ended in wait(awaited, return_when=FIRST_COMPLETED).done - {poll}:
                    self._judge(self.running.pop(ended))
                if poll and poll.done():
                    self.tape = poll.result() or self.tape
                    poll = pool.submit(next, polls, None) if poll.result() else None
                    gated, self.gated = self.gated, []
                    self._queue(gated)

    def _recalls(self, stack: ExitStack) -> Iterator[recall.RecallState]:
        """Each step of the iterator waits for the next poll of the tape."""
        plan, spec = self.plan, self.plan.campaign.spec
        if not (groups := exposed_groups(plan)):
            return iter(())
        store = stack.enter_context(connect(spec.storage, spec.transfer))
        cold = cold_inputs(store, plan.workflow, {task for node in plan.nodes for task in node.tasks}, groups)
        self.tape = recall.RecallState(set(cold), set())
        limits = {group: policy.max_idle for group, policy in plan.campaign.policies.items()}
        return recall.recall(store, self.folder, cold, limits)

    def _queue_ready(self) -> None:
        while ready := self.order.get_ready():
            self._queue(sorted(ready))

    def _queue(self, ready: Iterable[int]) -> None:
        for index in ready:
            node = self.plan.nodes[index]
            gate = self.tape.gate(node.tasks)
            if gate == "failed" or not (node.tolerant or all(map(self.succeeded.get, node.parents))):
                self._end(index, succeeded=False)
            elif gate == "waiting":
                self.gated.append(index)
            else:
                self.waiting.append((index, 0))

    def _end(self, index: int, *, succeeded: bool) -> None:
        self.succeeded[index] = succeeded
        self.order.done(index)

    def _start(self, index: int, attempt: int) -> _Job:
        node = self.plan.nodes[index]
        limit = self.plan.campaign.policies[node.group].max_runtime
        options = ["--attempt", str(attempt), "--max-runtime", f"{limit:.3f}"]
        command = ["/bin/sh", str(self.folder / WORKER), "job", str(self.folder / JOB_FILE), *options]
        paths = {name: os.path.abspath(os.environ[name]) for name in _PATHS if os.environ.get(name)}
        scratch = tempfile.TemporaryDirectory(prefix="srmflow-", ignore_cleanup_errors=True)
        log = self.folder / "logs" / f"{node.tasks[0].replace('/', ':')[-200:]}.{attempt}.log"
        with open(os.dup(2) if self.echo else log, "wb") as output:
            process = subprocess.Popen(
                [*command, *node.tasks],
                cwd=scratch.name,
                env={"SRMFLOW_PYTHON": sys.executable, **os.environ, **paths},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        return _Job(index, attempt, time.time(), process, scratch)

    def _collect(self, job: _Job) -> list[Result]:
        """Journal what a job reported, or that it died before it could."""
        status, task = job.process.wait(), self.plan.nodes[job.node].tasks[0]
        results = journal.completed(
            read_results(Path(job.scratch.name, RESULT_FILE)),
            status,
            lambda: Result(task, job.attempt, host=machine(), started=job.started),
        )
        job.scratch.cleanup()
        journal.append(self.folder, results)
        self.results += results
        return results

    def _judge(self, job: _Job) -> None:
        causes = [CAUSES[result.cause] for result in self._collect(job) if result.cause]
        retries = self.plan.campaign.policies[self.plan.nodes[job.node].group].retries
        if job.attempt < retries and not all(cause.permanent for cause in causes):
            self.waiting.append((job.node, job.attempt + 1))
        else:
            self._end(job.node, succeeded=not causes)
        if causes and self.waiting:
            others = [
                breaker.Running(self.plan.nodes[other.node].tasks[0], machine(), other.started)
                for other in self.running.values()
            ]
            if sentence := breaker.verdict(self.results, others, self.plan.campaign.breaker):
                breaker.stop(self.folder, sentence)

    def _stop_all(self) -> None:
        for job in self.running.values():
            job.process.terminate()
        for job in self.running.values():
            self._collect(job)
