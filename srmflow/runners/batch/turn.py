"""One turn at a plan: what it works with, and how it puts the end of an attempt on record."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from srmflow.runners import journal
from srmflow.runners.base import JobRemoval
from srmflow.runners.batch import judging
from srmflow.runners.batch.arrays import ArrayFolder, JobReport
from srmflow.runners.batch.order import GroupRules, Order
from srmflow.runners.batch.queue import BatchJob, Options, Queue, Size
from srmflow.runners.batch.state import BatchState
from srmflow.runners.folder import log_file
from srmflow.runners.policy import breaker, downtime
from srmflow.runners.policy.retry import try_again
from srmflow.worker.result import AttemptResult

_RECENT_BYTES = 2 << 20
"""How much of the journal's end the breaker reads."""


class Element(NamedTuple):
    """A job that has not been judged."""

    number: int
    """The number of its array."""
    position: int
    node: int
    job: BatchJob | None
    """None if the scheduler no longer knows it."""


@dataclass
class Turn:
    folder: Path
    order: Order
    state: BatchState
    queue: Queue
    jobs: list[BatchJob]
    """All of the user's, as the scheduler listed them when the turn began."""
    confirm_lock: Callable[[], None]
    now: float = field(default_factory=time.time)
    results: list[AttemptResult] = field(default_factory=list)
    """The results that the breaker has not been asked about."""
    tries_a_shorter_time: bool = False

    @cached_property
    def _time_limits(self) -> list[int]:
        return self.queue.time_limits()

    def shorter(self, seconds: int) -> int:
        return judging.shorter(seconds, self._time_limits)

    def save(self) -> None:
        self.confirm_lock()
        self.state.save(self.folder)

    def rules(self, node: int) -> GroupRules:
        return self.order.rules[self.order.nodes[node].group]

    def options_index(self, node: int) -> int:
        return self.rules(node).index_of(self.state.attempt(self.order.nodes, node).number)

    def options(self, node: int) -> Options:
        return self.rules(node).options[self.options_index(node)]

    def limit_of(self, node: int) -> str:
        """The node's key in `BatchState.longest`. A retry with other options may have another qos."""
        return f"{self.order.nodes[node].group} {self.options_index(node)}"

    def elements(self) -> list[Element]:
        return elements(self.order.prefix, self.state, self.jobs)

    def running(self) -> list[breaker.Running]:
        return [
            breaker.Running(self.order.nodes[one.node].tasks[0], one.job.host, one.job.since)
            for one in self.elements()
            if one.job and one.job.state == "running"
        ]

    def is_withdrawn(self, node: int, stopped_series: Mapping[str, str]) -> bool:
        return breaker.series_of(self.order.nodes[node].tasks[0]) in stopped_series

    def journal_the_ended(self) -> None:
        """Journal the jobs that have ended, and decide nothing. For a round that is given up."""
        for one in self.elements():
            report = ArrayFolder(self.folder, one.number).report(one.position)
            if report.status is not None:
                attempt = self.state.attempt(self.order.nodes, one.node)
                self._record(judging.results_of(attempt, report, None, self.now))

    def commit(self) -> None:
        """Ask the breaker, and forget the arrays that have no job left."""
        results, self.results = self.results, []
        if failures := [result for result in results if result.status == "failed"]:
            self._ask_breaker(failures)
        closed = [number for number, array in self.state.arrays.items() if not array.nodes]
        for number in closed:
            del self.state.arrays[number]
        self.save()
        for number in closed:
            ArrayFolder(self.folder, number).remove()

    def withdraw(self, is_unwanted: Callable[[int], bool]) -> None:
        """Take the nodes that have not started out of the queue."""
        unwanted = [one for one in self.elements() if is_unwanted(one.node) and self.take_back(one)]
        self.commit()
        self.queue.cancel([one.job.id for one in unwanted if one.job])

    def fail(self, node: int, ending: JobRemoval, size: Size, *, may_match: bool = False) -> None:
        """Count a failed attempt for a job that never started."""
        attempt = self.state.attempt(self.order.nodes, node)
        self._conclude(
            node, judging.results_of(attempt, JobReport(), ending, self.now), size, may_match=may_match
        )

    def judge(self, one: Element, report: JobReport, on_record: str = "") -> None:
        """Retry or settle a job that has left. `on_record` is the ending that accounting knows."""
        array, attempt = self.state.arrays[one.number], self.state.attempt(self.order.nodes, one.node)
        del array.nodes[one.position]
        if not report.host and (not array.id or breaker.stopped(self.folder)):
            return  # It was never submitted, or has obeyed the stop. Either way it is as it was before.
        self.state.moved[self.order.nodes[one.node].group] = self.now
        ending = judging.ending_in_output(report.said)
        if ending in ("", "removed"):
            ending = (one.job.ending if one.job else on_record) or ending
        results = judging.results_of(attempt, report, judging.explain(ending, report, array.size), self.now)
        if report.said and report.status != 0:
            with log_file(self.folder, attempt.tasks[0], attempt.number).open("a", encoding="utf-8") as log:
                log.write(report.said)
        if judging.costs_no_retry(attempt, self.rules(one.node), results, ending):
            self._record(results[:-1])
            restarts = attempt.restarts + (ending == "preempted")
            self.state.attempts[one.node] = replace(
                attempt, tasks=_left(attempt.tasks, results), restarts=restarts
            )
        else:
            self._conclude(one.node, results, array.size)

    def _conclude(
        self, node: int, results: Sequence[AttemptResult], had: Size, *, may_match: bool = False
    ) -> None:
        attempt, rules = self.state.attempt(self.order.nodes, node), self.rules(node)
        failures = {result.cause: result for result in results if result.status == "failed"}
        if downtime.excuses(self.folder, results):
            self.state.attempts[node] = replace(attempt, tasks=_left(attempt.tasks, results))
            journal.append(self.folder, results)
            return
        if try_again(failures, attempt.number, rules.retries, may_match=may_match):
            for failure in failures.values():
                attempt, news = judging.after_failure(attempt, failure, rules, had)
                failure.message += news
            self.state.attempts[node] = replace(
                attempt, number=attempt.number + 1, tasks=_left(attempt.tasks, results)
            )
        else:
            self.state.settle(node, succeeded=not failures)
        self._record(results)

    def _record(self, results: Sequence[AttemptResult]) -> None:
        if results:
            journal.append(self.folder, results)
            self.results += results

    def take_back(self, one: Element) -> bool:
        """Keep a job from starting, at no cost to its task. False if it has started."""
        if taken := ArrayFolder(self.folder, one.number).take_back(one.position):
            del self.state.arrays[one.number].nodes[one.position]
        return taken

    def _ask_breaker(self, failures: Sequence[AttemptResult]) -> None:
        """Ask about each sample, window or step that has a new failure, as things stood at its last one."""
        results = sorted(journal.read_journal(self.folder, _RECENT_BYTES), key=lambda result: result.ended)
        running = self.running()
        last = {
            breaker.series_of(one.task): place for place, one in enumerate(results) if one.status == "failed"
        }
        for series in {breaker.series_of(failure.task) for failure in failures} & last.keys():
            if breaker.stopped(self.folder):
                return
            given_up = breaker.stopped_series(self.folder)
            tripped = breaker.trip(
                results[: last[series] + 1], running, self.order.breaker, self.order.series, given_up
            )
            if tripped and tripped.series:
                breaker.stop_series(self.folder, tripped)
            elif tripped:
                breaker.stop(self.folder, tripped.sentence)


def elements(prefix: str, state: BatchState, jobs: Iterable[BatchJob]) -> list[Element]:
    """The jobs that have not been judged, found by name: a submission that seemed to fail left no id."""
    listed = {(job.name, job.index): job for job in jobs}
    return [
        Element(number, position, node, listed.get((array_name(prefix, number), position)))
        for number, array in state.arrays.items()
        for position, node in array.nodes.items()
    ]


def array_name(prefix: str, number: int) -> str:
    return f"{prefix}.{number}"


def _left(tasks: Sequence[str], results: Iterable[AttemptResult]) -> tuple[str, ...]:
    finished = {result.task for result in results if result.status != "failed"}
    return tuple(task for task in tasks if task not in finished)
