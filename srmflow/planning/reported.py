"""What finished tasks have reported as their metrics. That takes every record, so they are cached."""

import json
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from srmflow.manifest.history import History, read_record
from srmflow.manifest.names import RecordName
from srmflow.manifest.record import BadRecord
from srmflow.storage.store import Store
from srmflow.tasks.survey import Survey
from srmflow.worker.metrics import refuse_misspelt

CACHE = "metrics.json"
"""In the state folder."""
Numbers = dict[str, int | float]
_FIRST_LOOK = 20


def read_reported(store: Store, records: Mapping[str, RecordName], cache: Path | None) -> dict[str, Numbers]:
    """By task, for those that have reported any. `cache` spares reading a record twice."""
    known: dict[str, tuple[str, Numbers]] = {}
    with suppress(OSError, msgspec.DecodeError):  # another process may be writing it
        if cache and records:
            known = msgspec.json.decode(cache.read_bytes(), type=dict[str, tuple[str, Numbers]])

    def is_known(task: str) -> bool:
        return task in known and known[task][0] == records[task].token

    def read(task: str) -> None:
        with suppress(BadRecord):
            known[task] = records[task].token, dict(read_record(store, History(task), records[task]).metrics)

    if new := [task for task in records if not is_known(task)]:
        try:
            store.map(read, new)
        finally:
            with suppress(OSError):
                if cache:
                    cache.write_text(json.dumps(known))
    return {task: known[task][1] for task in records if is_known(task) and known[task][1]}


def refuse_misspelt_metrics(store: Store, state: Survey, cache: Path) -> None:
    """Check the names under `mean` and `until` against what today's code has reported so far."""
    stale = set(state.stale)
    tasks: dict[tuple[str, tuple[str, ...]], list[str]] = {}
    for series in state.workflow.series:
        until = series.sample.until if series.sample and series.group.is_events else None
        for key, names in (("mean", series.group.mean), ("until", (until.metric,) if until else ())):
            if names:
                done = (task for task in series.ids() if task in state.done and task not in stale)
                tasks.setdefault((key, names), []).extend(done)

    def names_in(some: Sequence[str], kept_in: Path | None) -> Collection[str]:
        reported = read_reported(store, {task: state.done[task] for task in some}, kept_in)
        return {name for numbers in reported.values() for name in numbers}

    for (key, names), some in tasks.items():
        if not set(names).issubset(names_in(some[:: len(some) // _FIRST_LOOK + 1], None)):
            refuse_misspelt(key, names, names_in(some, cache))
