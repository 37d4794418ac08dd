"""What finished tasks used: from the journals if they ran from here, and else from a sample of records."""

import math
import random
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec

from srmflow.manifest.history import History, read_record
from srmflow.manifest.names import RecordName
from srmflow.manifest.record import BadRecord
from srmflow.storage.store import Store
from srmflow.tasks.series import Series
from srmflow.tasks.survey import Survey
from srmflow.worker.result import AttemptResult

SAMPLE = 500
"""About so many records of one step are read for the report, with at least one of each window."""


class Usage(NamedTuple):
    ended: float
    seconds: float
    memory: int
    moved: int
    """Bytes of inputs and outputs."""
    rate: float | None = None
    """Bytes a second. A record is written before its upload has ended, so it has none."""
    weight: float = 1.0
    """The number of tasks that this one stands for."""
    series: str = ""
    occupied: float = 0.0
    """Seconds in the job's slot, with the transfers."""
    stored: int = 0


class StepUsage(NamedTuple):
    step: str
    """The key of a group."""
    table: str
    usages: list[Usage]
    done: int
    sampled: int
    unsampled: int
    """Tasks whose record was not read. Adopted ones have no measurement, and count only as `done`."""


class _Input(msgspec.Struct):
    size: int


class _About(msgspec.Struct):
    ended: float
    payload_seconds: float
    peak_memory: int
    inputs: list[_Input] = []
    started: float = math.inf


def measure(
    store: Store, survey: Survey, results: Iterable[AttemptResult], sample: int
) -> Iterator[StepUsage]:
    """The usage of each group that has a finished task. `results` are the journals', oldest first."""
    ran = {one.task: one for one in results if one.status == "done" and one.payload_ran}
    groups: dict[str, list[Series]] = {}
    for series in survey.workflow.series:
        groups.setdefault(series.group.key, []).append(series)
    for key, all_series in groups.items():
        done = {one.prefix: [task for task in one.ids() if task in survey.done] for one in all_series}
        journaled = [_of_result(name, ran[task]) for name, ids in done.items() for task in ids if task in ran]
        others = {
            name: [task for task in ids if task not in ran and not survey.done[task].is_adopted]
            for name, ids in done.items()
        }
        drawn = _draw(others, sample)
        read = store.map(lambda one: _of_record(store, survey.done[one.task], one), drawn)
        if count := sum(map(len, done.values())):
            unread = sum(map(len, others.values())) - len(drawn)
            yield StepUsage(
                step=key,
                table=all_series[0].group.table,
                usages=[*journaled, *filter(None, read)],
                done=count,
                sampled=len(drawn),
                unsampled=unread,
            )


class _Drawn(NamedTuple):
    series: str
    task: str
    weight: float


def _draw(tasks: dict[str, list[str]], size: int) -> list[_Drawn]:
    """A sample of about `size` tasks, in which each series has its share."""
    total, chance, drawn = sum(map(len, tasks.values())), random.Random(0), []
    for series, ids in tasks.items():
        share = min(len(ids), math.ceil(size * len(ids) / total)) if ids else 0
        drawn += [_Drawn(series, task, len(ids) / share) for task in chance.sample(ids, share)]
    return drawn


def _of_result(series: str, result: AttemptResult) -> Usage:
    moved, seconds = result.bytes_in + result.bytes_out, result.payload_seconds
    rate = moved / result.transfer_seconds if result.transfer_seconds else None
    occupied = seconds + result.transfer_seconds
    used = Usage(result.ended, seconds, result.peak_memory, moved)
    return used._replace(rate=rate, series=series, occupied=occupied, stored=result.bytes_out)


def _of_record(store: Store, name: RecordName, drawn: _Drawn) -> Usage | None:
    try:
        record = read_record(store, History(drawn.task), name)
        about = msgspec.convert(record.about, _About)
    except (BadRecord, msgspec.ValidationError):
        return None
    stored, seconds = sum(file.size for file in record.files), about.payload_seconds
    moved = stored + sum(item.size for item in about.inputs)
    occupied = max(seconds, about.ended - about.started)
    used = Usage(about.ended, seconds, about.peak_memory, moved)
    return used._replace(weight=drawn.weight, series=drawn.series, occupied=occupied, stored=stored)
