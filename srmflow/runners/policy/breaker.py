"""Decides when one cause is failing everything, so that starting more jobs would only waste them."""

import json
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from srmflow.storage.atomic_write import atomic_write
from srmflow.tasks.series import group_of
from srmflow.tasks.spec import EVENTS
from srmflow.worker.causes import CAUSES
from srmflow.worker.result import AttemptResult

_STOPPED = "stopped"
_STOPPED_SERIES = "stopped-series"
"""A line for each: its name, a tab, and the sentence as JSON. `wrappers/srmflow-post` reads the names."""
_SHARED_BY_ALL = ("quota", "credential")
_SPREAD = 3
"""Failures in a row that reach so many samples or windows stop the whole plan."""


class Running(NamedTuple):
    task: str
    host: str
    started: float


class Trip(NamedTuple):
    """The decision to stop jobs, because too many fail alike."""

    sentence: str
    series: str = ""
    """The sample or window to stop, such as `events/ttbar`. Without one, the whole plan stops."""


def series_of(task: str) -> str:
    return task.rpartition("/")[0]


def count_series(tasks: Iterable[str]) -> int:
    """The samples and windows that have an event among these."""
    return len({series_of(task) for task in tasks if group_of(task) == EVENTS})


def trip(
    results: Sequence[AttemptResult],
    running: Sequence[Running],
    threshold: int,
    all_series: int,
    given_up: Collection[str],
    machines: Collection[str] = (),
) -> Trip | None:
    """What to stop, if anything. A broken sample or window stops only itself while the plan has others.

    `all_series` is their number, and `given_up` are those that were stopped.
    """
    last = _last_failure(results)
    if last is None or series_of(last.task) in given_up:
        return None
    spread = {series_of(failure.task) for failure in streak(results, threshold)}
    if (
        all_series < 2
        or group_of(last.task) != EVENTS
        or last.cause in _SHARED_BY_ALL
        or len(spread) >= _SPREAD
    ):
        sentence = verdict(results, running, threshold, machines)
        return Trip(sentence) if sentence else None
    series, hosts = (
        series_of(last.task),
        {*machines, *(one.host for one in results), *(j.host for j in running)},
    )
    beside = [job for job in running if series_of(job.task) == series or last.cause == "no-match"]
    sentence = verdict(_own(results, series), beside, threshold, hosts)
    if sentence and len(given_up) + 1 >= all_series:
        return Trip(sentence)
    return Trip(sentence.replace("jobs:", f"the jobs of {series}:", 1), series) if sentence else None


def may_trip(results: Sequence[AttemptResult], threshold: int) -> bool:
    """Whether enough tasks have failed to ask the scheduler what runs."""
    last = _last_failure(results)
    return bool(
        last and (streak(results, threshold) or streak(_own(results, series_of(last.task)), threshold))
    )


def _own(results: Sequence[AttemptResult], series: str) -> list[AttemptResult]:
    return [result for result in results if series_of(result.task) == series]


def _last_failure(results: Sequence[AttemptResult]) -> AttemptResult | None:
    return next(filter(is_failure, reversed(results)), None)


def is_failure(result: AttemptResult) -> bool:
    """A step that lacked parents has not failed by itself, nor has a job that met a downtime."""
    return result.status == "failed" and result.cause not in ("parents", "downtime")


def verdict(
    results: Sequence[AttemptResult],
    running: Sequence[Running],
    threshold: int,
    machines: Collection[str] = (),
) -> str:
    """A sentence on why no more jobs should start, or nothing. Ask after each failure.

    `results` are in the order in which they ended. `machines` are those that could run the jobs, if known.
    """
    failures = streak(results, threshold)
    if not failures:
        return ""
    last = failures[-1]
    group = group_of(last.task)
    if group != EVENTS and last.cause != "quota" and any(group_of(job.task) != group for job in running):
        return ""  # A broken step is no reason to give up the work that goes well.
    siblings = [job for job in running if group_of(job.task) == group]
    others = {*machines, *(job.host for job in running), *(result.host for result in results)} - {""}
    if _may_be_a_minority(failures, siblings, others):
        return ""
    return (
        f"Stopped starting jobs: {len(failures)} tasks in a row failed with cause `{last.cause}`, "
        f"last {last.task}: {last.message.rstrip('.')}. {CAUSES[last.cause].remedy}"
    )


def streak(results: Sequence[AttemptResult], threshold: int) -> list[AttemptResult]:
    """The failures like the last one since its group's last success, one a task, if there are enough."""
    last = _last_failure(results)
    if last is None or threshold <= 0 or last.cause not in CAUSES:
        return []
    latest: dict[str, AttemptResult] = {}
    for result in reversed(results):
        if group_of(result.task) != group_of(last.task):
            continue
        if result.status == "done":
            break
        if result.status == "failed" and result.cause == last.cause:
            latest.setdefault(result.task, result)
    # What the scheduler did to one job is one piece of evidence, however many tasks the job had.
    evidence = {result.ended if result.phase == "scheduler" else task for task, result in latest.items()}
    return list(reversed(latest.values())) if len(evidence) >= threshold else []


def _may_be_a_minority(
    failures: Sequence[AttemptResult], running: Sequence[Running], machines: set[str]
) -> bool:
    cause = failures[-1].cause
    if cause == "quota":
        return False  # It awaits every running job too, on any machine.
    if cause == "no-match":
        return bool(running)  # The pool takes these jobs, and is only busy.
    suspects = {failure.host for failure in failures} - {""}
    if len(suspects) == 1 and machines - suspects:
        return True
    # Failures end first. A job that is older than a failed one, and still runs, speaks against them.
    youngest = max(failure.started for failure in failures)
    survivors = [job for job in running if job.started <= youngest]
    healthy = {job.host for job in survivors} - suspects
    return len(survivors) >= len(failures) or 0 < len(suspects) <= len(healthy)


def stop(plan_folder: Path, sentence: str) -> None:
    atomic_write(plan_folder / _STOPPED, sentence + "\n")


def stop_series(plan_folder: Path, tripped: Trip) -> None:
    with (plan_folder / _STOPPED_SERIES).open("a", encoding="utf-8") as file:
        file.write(f"{tripped.series}\t{json.dumps(tripped.sentence)}\n")


def stopped_series(plan_folder: Path) -> dict[str, str]:
    """The samples and windows that the breaker has stopped, each with the reason."""
    found = {}
    with suppress(FileNotFoundError):
        for line in (plan_folder / _STOPPED_SERIES).read_text(encoding="utf-8").splitlines():
            with suppress(ValueError):  # torn by a full disk
                series, sentence = line.split("\t")
                found[series] = json.loads(sentence)
    return found


def stopped(plan_folder: Path) -> str:
    """Why the breaker stopped this plan, or nothing."""
    try:
        return (plan_folder / _STOPPED).read_text().strip()
    except FileNotFoundError:
        return ""
