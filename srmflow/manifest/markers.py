"""Writes markers: small files beside a record, whose names say what has become of it."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence

from srmflow.manifest import names
from srmflow.manifest.history import (
    DROPPED,
    ETAGS,
    EXCLUDED,
    RETIRED,
    TAKEN,
    History,
    by_leaf,
    is_among,
    read_if_sound,
    refuse_newer,
)
from srmflow.manifest.layout import Target, layout
from srmflow.manifest.listing import list_folder, remember
from srmflow.manifest.names import NONE, RecordName
from srmflow.manifest.record import BadRecord, Record, parse_json
from srmflow.storage.faults import Fault, StorageError
from srmflow.storage.store import Store

_KEYS_A_MARKER = 20
_MAX_MARKER = 1 << 20


def mark(store: Store, task: str, kind: str, token: str, reason: str, ending: str = "") -> None:
    """Put a marker beside a record. Its name alone counts, so a torn marker is a whole one."""
    folder, leaf = names.locate(task)
    head = f"{folder}/{leaf}~{names.FORMAT}~{kind}~{token}"
    data = json.dumps({"format": names.FORMAT, "reason": reason, "time": int(store.clock.now())})

    def name() -> str:
        return f"{head}~{store.clock.token()}{ending}"

    try:
        remember(store, store.write(name, data.encode()))
    except StorageError as error:
        if error.fault is not Fault.QUOTA or kind not in (DROPPED, RETIRED):
            raise
        store.write(name, b"")  # these make room, and an empty file still fits on a full disk


def mark_etags(store: Store, task: str, token: str, etags: Mapping[str, str]) -> None:
    """Record the ETags of all the files that a record still has, given by path."""
    mark(store, task, ETAGS, f"{token}~{names.digest_of_pairs(etags.items())}", "verified")


def mark_taken(store: Store, task: str, token: str, paths: Sequence[str], by: str) -> None:
    keys = [names.key(path) for path in paths]
    _mark_removal(store, task, TAKEN, token, keys, left=NONE, reason=f"written by {by}")


def mark_dropped(
    store: Store,
    history: History,
    name: RecordName,
    record: Record,
    targets: Sequence[Target],
    paths: Sequence[str],
) -> None:
    """Record that the outputs at `paths`, some of the task's `targets`, are dropped."""
    keys = [names.key(path) for path in paths]
    gone = history.gone(name, DROPPED).union(keys)
    left = layout(targets, record.sizes, gone)
    etags = {file.path: file.etag for file in record.files if file.etag and not is_among(file.path, gone)}
    if etags:  # so that a listing still confirms the rest
        mark_etags(store, history.task, name.token, etags)
    _mark_removal(store, history.task, DROPPED, name.token, keys, left=left, reason="drop")


def _mark_removal(
    store: Store, task: str, kind: str, token: str, keys: Sequence[str], left: str, reason: str
) -> None:
    for start in range(0, len(keys), _KEYS_A_MARKER):
        mark(store, task, kind, f"{token}~{''.join(keys[start : start + _KEYS_A_MARKER])}~{left}", reason)


def retire(store: Store, history: History, reason: str) -> None:
    """Retire every record of a task. A task that a newer srmflow has touched is refused."""
    refuse_newer(store, history)
    for name in history.unretired:
        read_if_sound(store, history, name)  # which refuses a newer format
    # The result goes last, so that an interruption does not leave an older record to stand for it.
    for name in sorted(history.unretired, key=lambda name: name == history.unrivalled):
        mark(store, history.task, RETIRED, name.token, reason)


def exclude(store: Store, history: History, reason: str) -> None:
    refuse_newer(store, history)
    if not history.excluded:
        mark(store, history.task, EXCLUDED, store.clock.token(), reason)


def include(store: Store, history: History, reason: str) -> None:
    refuse_newer(store, history)
    for token in sorted(history.exclusions - history.retired):
        mark(store, history.task, RETIRED, token, reason)


def exclusion_reason(store: Store, history: History) -> str:
    folder, leaf = names.locate(history.task)
    standing = history.exclusions - history.retired
    for fields, size in sorted(by_leaf(list_folder(store, folder)).get(leaf, []), reverse=True):
        if len(fields) == 5 and fields[2] == EXCLUDED and fields[3] in standing and size <= _MAX_MARKER:
            path = history.path("~".join(fields))
            try:
                return str(parse_json(store.read(path) or b"", store.url(path)).get("reason", ""))
            except BadRecord:
                continue
    return ""
