"""Starts a plan's jobs on this machine in order, with the same worker that a cluster would start."""

import shutil
import sys
import tempfile
import time
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from srmflow.planning.access import Progress
from srmflow.planning.plan import Plan
from srmflow.runners import journal
from srmflow.runners.folder import CANCELLED, log_file
from srmflow.runners.local import running_jobs
from srmflow.runners.local.capacity import Capacity
from srmflow.runners.local.slots import Slot
from srmflow.runners.policy import breaker, downtime, growth
from srmflow.runners.policy.retry import try_again
from srmflow.runners.tape import recall
from srmflow.runners.tape.offline import groups_with_tape, inputs_on_tape
from srmflow.worker.job import JOB_FILE
from srmflow.worker.result import RESULT_FILE, AttemptResult, machine, read_results
from srmflow.worker.slot import JobRequest

_GLANCE_SECONDS = 0.2
"""How far the echo, and what `status` sees, may lag behind."""


class _Job(NamedTuple):
    node: int
    shown: running_jobs.LocalJob
    slot: Slot
    scratch: tempfile.TemporaryDirectory[str]
    log: BinaryIO | None
    """Open for reading, if it is echoed."""


@dataclass
class LocalRun:
    """One round of `srmflow run`."""

    plan: Plan
    folder: Path
    echo: bool
    results: list[AttemptResult] = field(default_factory=list)
    running: dict[Future[int], _Job] = field(default_factory=dict)
    succeeded: dict[int, bool] = field(default_factory=dict)
    free: list[Slot] = field(default_factory=list)
    runtimes: dict[int, float] = field(default_factory=dict)
    """The longer `max_runtime` of each node that ran out of time."""
    stopped: bool = False
    """No more jobs start."""
    stopped_series: set[str] = field(default_factory=set)
    paused: bool = False
    """No job starts until the storage is back."""
    trouble: OSError | None = None

    def __post_init__(self) -> None:
        self.order = TopologicalSorter({index: node.parents for index, node in enumerate(self.plan.nodes)})
        self.order.prepare()
        self.waiting: deque[tuple[int, int]] = deque()
        self.tape = recall.RecallState(set(), set())
        self.gated: list[int] = []
        self.series = breaker.count_series(node.tasks[0] for node in self.plan.nodes)
        self.noted: list[running_jobs.LocalJob] = []
        self.noted_at = 0.0
        self.capacity = Capacity.of_this_machine()

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Note a fault such as a full disk. No job starts after it, but those that run may store results."""
        try:
            yield
        except OSError as error:
            self.stopped, self.trouble = True, self.trouble or error

    def until_ended(self, jobs: int, progress: Progress) -> None:
        with ThreadPoolExecutor(jobs + 1) as pool, ExitStack() as stack:
            stack.callback(self._stop_all)
            polls = self._recalls(stack)
            poll = pool.submit(next, polls, None) if self.tape.waiting else None
            while not (self.folder / CANCELLED).exists():
                self._queue_ready()
                progress(len(self.succeeded), len(self.plan.nodes))
                with self.writing():
                    if self.paused:
                        self.paused = downtime.still_down(self.folder)
                        self.stopped = self.stopped or bool(breaker.stopped(self.folder))
                    while not (self.stopped or self.paused) and self._has_room(jobs):
                        self._start(pool, *self.waiting.popleft())
                    self._note_running()
                if not self.running and (self.stopped or not (poll or self.paused)):
                    return
                awaited: list[Future[Any]] = [*self.running, *filter(None, [poll])]
                if not awaited:
                    time.sleep(_GLANCE_SECONDS)
                ended = wait(awaited, _GLANCE_SECONDS, FIRST_COMPLETED).done - {poll}
                self._echo()
                for future in ended:
                    self._judge(self.running.pop(future), future.result())
                if poll and poll.done():
                    polled, poll = poll, None
                    with self.writing():
                        if state := polled.result():
                            self.tape, poll = state, pool.submit(next, polls, None)
                    gated, self.gated = self.gated, []
                    self._queue(gated)

    def _has_room(self, jobs: int) -> bool:
        """Whether the next job fits beside those that run. One that is too large for that runs alone."""
        if not self.waiting or len(self.running) >= jobs:
            return False
        nodes = [self.waiting[0][0], *(job.node for job in self.running.values())]
        wanted = [self.plan.campaign.policies[self.plan.nodes[node].group].resources for node in nodes]
        return not self.running or self.capacity.holds(wanted)

    def _recalls(self, stack: ExitStack) -> Iterator[recall.RecallState]:
        """Each step of the iterator waits for the next poll of the tape."""
        plan, spec = self.plan, self.plan.campaign.spec
        if not (groups := groups_with_tape(plan)):
            return iter(())
        store = stack.enter_context(spec.connect())
        cold = inputs_on_tape(
            store, plan.workflow, {task for node in plan.nodes for task in node.tasks}, groups
        )
        self.tape = recall.RecallState(set(cold), set())
        limits = {t: plan.campaign.policies[node.group].max_idle for node in plan.nodes for t in node.tasks}
        return recall.recall(store, self.folder, cold, limits.__getitem__)

    def _queue_ready(self) -> None:
        while ready := self.order.get_ready():
            self._queue(sorted(ready))

    def _queue(self, ready: Iterable[int]) -> None:
        for index in ready:
            node = self.plan.nodes[index]
            gate = self.tape.gate(node.tasks)
            has_parents = node.tolerant or all(map(self.succeeded.get, node.parents))
            if gate == "failed" or not has_parents or self._is_withdrawn(index):
                self._end(index, succeeded=False)
            elif gate == "waiting":
                self.gated.append(index)
            else:
                self.waiting.append((index, 0))

    def _is_withdrawn(self, index: int) -> bool:
        return breaker.series_of(self.plan.nodes[index].tasks[0]) in self.stopped_series

    def _end(self, index: int, *, succeeded: bool) -> None:
        self.succeeded[index] = succeeded
        self.order.done(index)

    def _start(self, pool: ThreadPoolExecutor, index: int, attempt: int) -> None:
        node = self.plan.nodes[index]
        limit = self.runtimes.get(index, self.plan.campaign.policies[node.group].max_runtime)
        options = ["--attempt", str(attempt), "--max-runtime", f"{limit:.3f}"]
        log = log_file(self.folder, node.tasks[0], attempt)
        log.write_bytes(b"")
        self.free = self.free or [Slot(self.folder)]
        scratch = tempfile.TemporaryDirectory(prefix="srmflow-", ignore_cleanup_errors=True)
        shown = running_jobs.LocalJob(node.tasks, attempt, machine(), time.time())
        job = _Job(index, shown, self.free.pop(), scratch, log.open("rb") if self.echo else None)
        request = JobRequest(
            ["job", str(self.folder / JOB_FILE), *options, *node.tasks], scratch.name, str(log)
        )
        self.running[pool.submit(job.slot.run, request)] = job

    def _note_running(self) -> None:
        jobs = [job.shown for job in self.running.values()]
        if jobs != self.noted and time.monotonic() - self.noted_at > _GLANCE_SECONDS:
            running_jobs.note_running(self.folder, jobs)
            self.noted, self.noted_at = jobs, time.monotonic()

    def _echo(self) -> None:
        for job in self.running.values():
            if job.log:
                with suppress(OSError):  # a closed pipe must not end the run
                    shutil.copyfileobj(job.log, sys.stderr.buffer)
                    sys.stderr.buffer.flush()

    def _collect(self, job: _Job, status: int) -> list[AttemptResult]:
        """Journal what a job reported, or that it died before it could."""
        tasks, attempt, host, started = job.shown
        results = journal.completed(
            read_results(Path(job.scratch.name, RESULT_FILE)),
            status,
            lambda: AttemptResult(tasks[0], attempt, host=host, started=started),
        )
        job.scratch.cleanup()
        if job.log:
            job.log.close()
        if job.slot.alive:
            self.free.append(job.slot)
        else:
            job.slot.close()
        with self.writing():
            self.paused = downtime.excuses(self.folder, results) or self.paused
            journal.append(self.folder, results)
        self.results += results
        return results

    def _judge(self, job: _Job, status: int) -> None:
        causes = [result.cause for result in self._collect(job, status) if result.cause]
        policy = self.plan.campaign.policies[self.plan.nodes[job.node].group]
        withdrawn = self._is_withdrawn(job.node)
        if downtime.CAUSE in causes:
            self.waiting.appendleft((job.node, job.shown.attempt))
        elif try_again(causes, job.shown.attempt, policy.retries) and not withdrawn:
            if "time" in causes:
                had = self.runtimes.get(job.node, policy.max_runtime)
                more = growth.larger(had=had, used=0, first=policy.max_runtime, max_growth=policy.max_growth)
                self.runtimes[job.node] = more or had
            self.waiting.append((job.node, job.shown.attempt + 1))
        else:
            self._end(job.node, succeeded=not causes)
        if causes and self.waiting and not withdrawn:
            with self.writing():
                self._ask_breaker()

    def _ask_breaker(self) -> None:
        shown = (job.shown for job in self.running.values())
        running = [breaker.Running(job.tasks[0], job.host, job.started) for job in shown]
        tripped = breaker.trip(
            self.results, running, self.plan.campaign.submit.breaker, self.series, self.stopped_series
        )
        if tripped and tripped.series:
            self.stopped_series.add(tripped.series)
            for index in [index for index, _ in self.waiting if self._is_withdrawn(index)]:
                self._end(index, succeeded=False)
            self.waiting = deque(pair for pair in self.waiting if pair[0] not in self.succeeded)
            breaker.stop_series(self.folder, tripped)
        elif tripped:
            self.stopped = True
            breaker.stop(self.folder, tripped.sentence)

    def _stop_all(self) -> None:
        for job in self.running.values():
            job.slot.interrupt()
        wait(self.running)
        self._echo()
        for future, job in self.running.items():
            self._collect(job, future.result())
        for slot in self.free:
            slot.close()
