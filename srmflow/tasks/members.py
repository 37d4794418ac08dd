"""Tells which entries of an events list the ledger knows, and which are new."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple, Optional

from srmflow.storage import urls
from srmflow.storage.redact import is_secret, mask
from srmflow.tasks.samples import Member

if TYPE_CHECKING:
    from decimal import Decimal

Key = tuple[tuple[str, str], ...]
_Places = list[list[Optional[Member]]]
"""For each event, what stands in today's list for each of its recorded members."""
_HIDDEN = re.compile("masked-[0-9a-f]{64}")
NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,4})?", re.ASCII)


def masked(member: Member) -> Member:
    """A member or other named values as they may be stored: a credential gives way to its digest."""
    if "file" in member and len(member) == 1:  # a list refuses them, and may be long
        return member
    return {name: hidden(cell) if is_secret(name, cell) else cell for name, cell in member.items()}


def hidden(cell: str) -> str:
    return cell if _HIDDEN.fullmatch(cell) else f"masked-{hashlib.sha256(cell.encode()).hexdigest()}"


def key(member: Member) -> Key:
    return tuple(sorted(masked(member).items()))


def key_in_format_2(member: Member) -> Key:
    """Its fingerprints know a credential only within an address or a command."""
    return tuple(
        sorted((name, cell if mask(cell) == cell else hidden(cell)) for name, cell in member.items())
    )


def distinct(listed: Iterable[Member]) -> list[Member]:
    return list({key(member): member for member in listed}.values())


class Shares(NamedTuple):
    events: list[list[Member]]
    """For each event, its members that are still listed."""
    fresh: list[Member]
    """The members that no event has, sorted so that the list's order never matters."""


def share_out(chunks: Sequence[Sequence[Member]], listed: Iterable[Member]) -> Shares:
    """Give each listed member to the event whose chunk has it. Equal rows fill the earliest events first."""
    waiting: dict[Key, list[Member]] = {}
    for member in listed:
        waiting.setdefault(key(member), []).append(member)
    places: _Places = [
        [equal.pop() if (equal := waiting.get(key(member))) else None for member in chunk] for chunk in chunks
    ]
    rows = sorted((_value(row), row) for row in waiting if waiting[row])
    fresh = [member for _, row in rows for member in waiting[row]]
    vacant = [(event, at) for event, some in enumerate(places) for at, one in enumerate(some) if not one]
    if fresh and vacant:
        fresh = _without_respelled(fresh, chunks, places, vacant)
        fresh = _without_moved(fresh, chunks, places, vacant)
    return Shares([list(filter(None, some)) for some in places], list(map(masked, fresh)))


def _without_respelled(
    fresh: list[Member], chunks: Sequence[Sequence[Member]], places: _Places, vacant: list[tuple[int, int]]
) -> list[Member]:
    """A spreadsheet saves 0.10 as 0.1, so a new row that equals a vanished one in value takes its place."""
    vanished: dict[object, list[tuple[int, int]]] = {}
    for row, event, at in sorted((key(chunks[event][at]), -event, at) for event, at in vacant):
        vanished.setdefault(_value(row), []).append((-event, at))  # the earliest event is taken first
    left = []
    for member in fresh:
        if found := vanished.get(_value(key(member))):
            event, at = found.pop()
            spelled = {name: cell for name, cell in chunks[event][at].items() if NUMBER.fullmatch(cell)}
            places[event][at] = {**member, **spelled}
        else:
            left.append(member)
    return left


def _without_moved(
    fresh: list[Member], chunks: Sequence[Sequence[Member]], places: _Places, vacant: list[tuple[int, int]]
) -> list[Member]:
    """A new file with the name of a vanished one takes its place, if that event stays in the campaign.

    It may be another replica. The event's result still holds the file, so a new event would count it twice.
    Of several, the one whose path agrees furthest from its end is taken.
    """
    gone = {
        (event, at): _path(chunks[event][at])
        for event, at in vacant
        if chunks[event][at].keys() == {"file"} and not places[event][at] and any(places[event])
    }
    left = dict(enumerate(fresh))
    paths = list(map(_path, fresh)) if gone else []
    for depth in range(max(map(len, gone.values()), default=0), 0, -1):
        by_end: dict[tuple[str, ...], list[int]] = {}
        for index in reversed(left):
            by_end.setdefault(paths[index][-depth:], []).append(index)
        for (event, at), path in gone.items():
            if not places[event][at] and (found := by_end.get(path[-depth:])):
                places[event][at] = left.pop(found.pop())
    return list(left.values())


def _path(member: Member) -> tuple[str, ...]:
    return tuple(urls.split_query(member["file"])[0].split("/"))


def _value(row: Key) -> tuple[tuple[bool, Decimal | str], ...]:
    from decimal import Decimal  # which a worker can do without

    return tuple((False, Decimal(text)) if NUMBER.fullmatch(text) else (True, text) for _, text in row)
