"""A task's entries in the manifest, as one listing of its folder shows them."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from srmflow.manifest import names
from srmflow.manifest.formats import FORMATS
from srmflow.manifest.layout import Target, layout
from srmflow.manifest.listing import list_again, list_folder, list_starting, list_task_folders, remember
from srmflow.manifest.names import ALONE, IN_PLACE, KEY_LENGTH, NONE, RecordName
from srmflow.manifest.record import BadRecord, File, NewerFormat, Record, decode, parse_json
from srmflow.storage.faults import Fault, StorageError
from srmflow.storage.store import Store

RETIRED = "retired"
EXCLUDED = "excluded"
TORN = "torn"
"""Retires a record only for as long as it is torn: its writer may just be slow."""
STALE = "stale"
DROPPED = "dropped"
TAKEN = "taken"
"""Said of outputs whose paths another task has written since."""
ETAGS = "etags"
"""Says that objects with other ETags than the record's name digests hold its bytes."""
_MARKERS = (RETIRED, TORN, IN_PLACE, EXCLUDED, STALE)
"""The kinds whose names say no more than which record they are about."""
_KEYS_A_MARKER = 20
_MAX_RECORD = 1 << 28
_LARGE = 1 << 16
_decode_large = lru_cache(maxsize=2)(decode)
"""The record of a step over all events grows with the campaign, and each job after it reads it twice."""
_MAX_MARKER = 1 << 20
_NONE: frozenset[str] = frozenset()

Entries = list[tuple[list[str], int]]
"""Names, split at `~`, with their sizes."""


class RemovalMarker(NamedTuple):
    """A marker which says that some outputs of a record are gone."""

    kind: str
    token: str
    keys: str
    layout: str
    """What is left."""


class History(NamedTuple):
    task: str
    records: tuple[RecordName, ...] = ()
    """All its records: live, retired and torn."""
    torn: frozenset[str] = _NONE
    """Like each set here, it holds tokens. These records are shorter or longer than their names say."""
    retired: frozenset[str] = _NONE
    in_place: frozenset[str] = _NONE
    exclusions: frozenset[str] = _NONE
    newer: tuple[str, ...] = ()
    """Names in a later format."""
    dismissed: frozenset[str] = _NONE
    """Tokens of the torn records that are marked as such."""
    oversized: frozenset[str] = _NONE
    """The records that are too long to be read."""
    condemned: frozenset[str] = _NONE
    """Retired by an audit."""
    stale: frozenset[str] = _NONE
    removals: tuple[RemovalMarker, ...] = ()
    etags: tuple[tuple[str, str], ...] = ()
    """From the `ETAGS` markers: a record's token, and a digest."""

    @property
    def unretired(self) -> list[RecordName]:
        gone = self.retired | self.dismissed
        return [name for name in self.records if name.token not in gone]

    @property
    def live(self) -> list[RecordName]:
        return [name for name in self.unretired if name.token not in self.torn]

    @property
    def unrivalled(self) -> RecordName | None:
        """The live record whose writer had fenced every other one. Only its uploads are ever renamed."""
        records = self.records
        if len(records) == 1 and not self.retired and not self.torn:
            return records[0] if records[0].listed == ALONE else None
        for name in self.live:
            if name.listed == names.count(other for other in records if other != name):
                return name
        return None

    @property
    def latest(self) -> RecordName | None:
        """The record that would be `unrivalled` if none were retired."""
        return self._replace(retired=_NONE).unrivalled

    @property
    def excluded(self) -> bool:
        return bool(self.exclusions) and not self.exclusions <= self.retired

    def gone(self, name: RecordName, *kinds: str) -> frozenset[str]:
        """The keys of a record's outputs that were `DROPPED`, or `TAKEN`."""
        keys = "".join(one.keys for one in self.removals if one.token == name.token and one.kind in kinds)
        return frozenset(keys[at : at + KEY_LENGTH] for at in range(0, len(keys), KEY_LENGTH))

    def kept(self, name: RecordName, record: Record) -> Sequence[File]:
        """The files of a record that the storage should still hold."""
        gone = self.gone(name, DROPPED, TAKEN)
        return [file for file in record.files if not is_among(file.path, gone)] if gone else record.files

    def path(self, name: object) -> str:
        return f"{names.locate(self.task)[0]}/{name}"


def is_among(path: str, keys: Collection[str]) -> bool:
    """Whether a file belongs to one of the outputs that have these keys."""
    return bool(keys) and any(names.key(holder) in keys for holder in names.holders(path))


def by_leaf(sizes: Mapping[str, int]) -> dict[str, Entries]:
    """A manifest folder's listing, grouped by task."""
    leaves: dict[str, Entries] = {}
    for name, size in sizes.items():
        fields = name.split("~")
        if len(fields) > 2:
            leaves.setdefault(fields[0], []).append((fields, size))
    return leaves


def history_of(task: str, entries: Entries) -> History:
    if not entries:
        return History(task)
    records: dict[RecordName, int] = {}
    newer, removals, etags, condemned = [], [], [], set()
    marks: dict[str, set[str]] = {kind: set() for kind in _MARKERS}
    for fields, size in sorted(entries):
        if fields[1] not in FORMATS:
            if fields[1].isdecimal() and _number(fields[1]) > names.FORMAT:
                newer.append("~".join(fields))
        elif fields[2] in (DROPPED, TAKEN) and len(fields) == 7:
            removals.append(RemovalMarker(*fields[2:6]))
        elif fields[2] == ETAGS and len(fields) == 6:
            etags.append((fields[3], fields[4]))
        elif fields[2] in marks and len(fields) == 5:
            marks[fields[2]].add(fields[3])
            if fields[4].endswith(names.BY_AUDIT):
                condemned.add(fields[3])
        elif len(fields) == FORMATS[fields[1]].name_fields and all(fields):
            records[RecordName(*fields)] = size
    torn = {name.token for name, size in records.items() if name.length != str(size)}
    oversized = {
        name.token for name, size in records.items() if size > min(_number(name.length), _MAX_RECORD)
    }
    return History(
        task,
        tuple(records),
        torn=_frozen(torn),
        retired=_frozen(marks[RETIRED]),
        in_place=_frozen(marks[IN_PLACE] | {name.token for name in records if IN_PLACE in name.listed}),
        exclusions=_frozen(marks[EXCLUDED]),
        newer=tuple(newer),
        dismissed=_frozen(marks[TORN] & torn),
        oversized=_frozen(oversized),
        condemned=_frozen(condemned),
        stale=_frozen(marks[STALE]),
        removals=tuple(removals),
        etags=tuple(etags),
    )


def _number(text: str) -> int:
    return int(text[:30]) if text.isdecimal() else 0


def _frozen(tokens: set[str]) -> frozenset[str]:
    """The set, frozen. Empty ones are shared, since each would take 216 bytes for each task of an audit."""
    return frozenset(tokens) if tokens else _NONE


def list_history(store: Store, task: str) -> History:
    folder, leaf = names.locate(task)
    return history_of(task, by_leaf(list_starting(store, folder, f"{leaf}~")).get(leaf, []))


def list_history_again(store: Store, task: str) -> History:
    """`list_history` from more listings, for a caller who doubts the first."""
    folder, leaf = names.locate(task)
    return history_of(task, by_leaf(list_again(store, folder, f"{leaf}~")).get(leaf, []))


def list_neighbours(store: Store, tasks: Sequence[str]) -> list[History]:
    """The histories of tasks that share a folder of the manifest, from one listing."""
    leaves = by_leaf(list_folder(store, names.locate(tasks[0])[0])) if tasks else {}
    return [history_of(task, leaves.get(names.locate(task)[1], [])) for task in tasks]


def list_all(store: Store) -> list[History]:
    """Every task that has an entry, whether or not a campaign file knows it."""
    return [
        history_of(names.task_at(folder, leaf), entries)
        for folder, sizes in list_task_folders(store).items()
        for leaf, entries in by_leaf(sizes).items()
    ]


def read_record(store: Store, history: History, name: RecordName) -> Record:
    path = history.path(name)
    if name.token in history.oversized:
        raise BadRecord(f"{store.url(path)} is torn: it is longer than its name says")
    if (data := store.read(path)) is None:
        store.require_present()
    return (_decode_large if data and len(data) > _LARGE else decode)(name, data or b"", store.url(path))


def read_if_sound(store: Store, history: History, name: RecordName) -> Record | None:
    """The record, or None if it is torn or changed. One of a newer format still raises."""
    try:
        return read_record(store, history, name)
    except NewerFormat:
        raise
    except BadRecord:
        return None


def refuse_newer(store: Store, history: History) -> None:
    if history.newer:
        raise NewerFormat(store.url(history.path(history.newer[0])))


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
