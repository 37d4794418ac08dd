"""Sums and averages what finished tasks have reported. That takes every record, so they are cached."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from srmflow.manifest.history import History, read_record
from srmflow.manifest.record import BadRecord
from srmflow.runners.atomic_write import atomic_write
from srmflow.storage.store import Store
from srmflow.tasks.series import Series
from srmflow.tasks.survey import Survey
from srmflow.worker.metrics import Mean, Metrics, means, total

CACHE = "metrics.json"
_ByToken = dict[str, dict[str, int | float]]


class Sums(NamedTuple):
    """Of one row of `status`."""

    name: str
    done: int
    reported: int
    """The done tasks that are in the sums. Adopted ones are not, nor those from before `metrics` was set."""
    values: dict[str, float]
    """The sums."""
    means: dict[str, Mean]


def summed_metrics(store: Store, survey: Survey, cache: Path) -> Iterator[Sums]:
    for series, done, parts in reported_metrics(store, survey, cache):
        averaged = series.group.mean
        yield Sums(series.prefix, done, len(parts), total(parts, averaged), means(parts, averaged))


def reported_metrics(
    store: Store, survey: Survey, cache: Path
) -> Iterator[tuple[Series, int, list[Metrics]]]:
    """For each row, how many tasks are done and what they reported, in task order.

    `cache` spares reading a record twice. Batches are left out, since their step reports for them.
    """
    rows = [series for series in survey.workflow.series if series.group.metrics and not series.level]
    done = {series.prefix: [task for task in series.ids() if task in survey.done] for series in rows}
    tokens = {task: survey.done[task].token for tasks in done.values() for task in tasks}
    known: _ByToken = {}
    with suppress(OSError, msgspec.DecodeError):
        known = msgspec.json.decode(cache.read_bytes(), type=_ByToken) if tokens else {}

    def read(task: str) -> None:
        with suppress(BadRecord):
            known[tokens[task]] = dict(read_record(store, History(task), survey.done[task]).metrics)

    if new := [task for task, token in tokens.items() if token not in known]:
        try:
            store.map(read, new)
        finally:
            with suppress(OSError):
                atomic_write(cache, json.dumps({one: known[one] for one in tokens.values() if one in known}))
    for series in rows:
        tasks = done[series.prefix]
        yield series, len(tasks), [known[tokens[task]] for task in tasks if known.get(tokens[task])]
