"""What finished tasks used: from the journals if they ran from here, and else from a sample of records."""

import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec

from srmflow.manifest.history import History, read_record
from srmflow.manifest.names import RecordName
from srmflow.manifest.record import UNKNOWN, BadRecord
from srmflow.monitoring.task_states import Situation
from srmflow.storage.store import Store
from srmflow.tasks.survey import Survey
from srmflow.worker.result import Result

SAMPLE = 500
"""The most records that are read for one step."""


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


class StepUsage(NamedTuple):
    step: str
    usages: list[Usage]
    done: int
    journaled: int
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


def measure(store: Store, now: Situation, survey: Survey) -> Iterator[StepUsage]:
    """For each step that has a finished task."""
    ran = {one.task: one for one in now.activity.results if one.status == "done" and one.payload_ran}
    for group in now.workflow.spec.groups:
        all_series = (series for series in now.workflow.series if series.group.name == group.name)
        done = [task for series in all_series for task in series.ids() if task in survey.done]
        journaled = [_of_result(ran[task]) for task in done if task in ran]
        others = [(task, survey.done[task]) for task in done if task not in ran]
        others = [(task, name) for task, name in others if name.code != UNKNOWN]
        read = min(SAMPLE, len(others))
        if done:
            usages = journaled + _sample(store, others, read)
            yield StepUsage(group.name, usages, len(done), len(journaled), read, len(others) - read)


def _sample(store: Store, records: Sequence[tuple[str, RecordName]], size: int) -> list[Usage]:
    chosen = random.Random(0).sample(records, size)
    found = store.map(lambda record: _of_record(store, *record), chosen)
    return [usage._replace(weight=len(records) / size) for usage in found if usage]


def _of_result(result: Result) -> Usage:
    moved = result.bytes_in + result.bytes_out
    rate = moved / result.transfer_seconds if result.transfer_seconds else None
    return Usage(result.ended, result.payload_seconds, result.peak_memory, moved, rate)


def _of_record(store: Store, task: str, name: RecordName) -> Usage | None:
    try:
        record = read_record(store, History(task), name)
        about = msgspec.convert(record.about, _About)
    except (BadRecord, msgspec.ValidationError):
        return None
    moved = sum(file.size for file in record.files) + sum(item.size for item in about.inputs)
    return Usage(about.ended, about.payload_seconds, about.peak_memory, moved)
