"""What finished tasks have reported as their metrics. That takes every record, so they are cached."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from srmflow.manifest.history import History, read_record
from srmflow.manifest.names import RecordName
from srmflow.manifest.record import BadRecord
from srmflow.storage.store import Store

CACHE = "metrics.json"
"""In the state folder."""
Numbers = dict[str, int | float]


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
