"""A task's entries in the manifest, as one listing of its folder shows them."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from srmflow.manifest import names
from srmflow.manifest.formats import FORMATS
from srmflow.manifest.listing import list_again, list_folder, list_starting, list_task_folders
from srmflow.manifest.names import ALONE, IN_PLACE, KEY_LENGTH, RecordName
from srmflow.manifest.record import BadRecord, File, NewerFormat, Record, decode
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
_MAX_RECORD = 1 << 28
_LARGE = 1 << 16
_decode_large = lru_cache(maxsize=2)(decode)
"""The record of a step over all events grows with the campaign, and each job after it reads it twice."""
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


def histories_in(sizes: Mapping[str, int], tasks: Iterable[str]) -> list[History]:
    """Of tasks that share a folder of the manifest, from its listing."""
    leaves = by_leaf(sizes)
    return [history_of(task, leaves.get(names.locate(task)[1], [])) for task in tasks]


def list_history(store: Store, task: str, *, again: bool = False) -> History:
    """`again` is for a caller who doubts the history that it has just had."""
    folder, leaf = names.locate(task)
    return histories_in((list_again if again else list_starting)(store, folder, f"{leaf}~"), [task])[0]


def list_neighbours(store: Store, tasks: Sequence[str]) -> list[History]:
    """`histories_in` one new listing."""
    return histories_in(list_folder(store, names.locate(tasks[0])[0]), tasks) if tasks else []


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
