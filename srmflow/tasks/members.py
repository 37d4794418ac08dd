"""Tells which entries of an events list the ledger knows, and which are new."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal

from srmflow.storage.redact import mask
from srmflow.tasks.samples import Member

Key = tuple[tuple[str, str], ...]
NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,4})?", re.ASCII)


def masked(member: Member) -> Member:
    """As it may be stored: a cell that holds a credential gives way to its digest."""
    if "file" in member and len(member) == 1:  # a list refuses them, and may be long
        return member
    return {name: cell if mask(cell) == cell else hidden(cell) for name, cell in member.items()}


def hidden(cell: str) -> str:
    return f"masked-{hashlib.sha256(cell.encode()).hexdigest()}"


def key(member: Member) -> Key:
    return tuple(sorted(masked(member).items()))


def match(
    chunks: Iterable[Sequence[Member]], listed: Iterable[Member]
) -> tuple[dict[Key, Member], list[Member]]:
    """The known members that are still listed, and the new ones, sorted so that their order never matters.

    A spreadsheet saves 0.10 as 0.1, so a new row that equals a vanished one in value is that row.
    """
    known = {key(member) for chunk in chunks for member in chunk}
    given = {key(member): member for member in listed}
    kept, fresh = {row: member for row, member in given.items() if row in known}, []
    vanished = {_value(row): row for row in sorted(known - kept.keys())}
    for value, row in sorted((_value(row), row) for row in given if row not in known):
        if old := vanished.pop(value, None):
            kept[old] = {**given[row], **{name: cell for name, cell in old if NUMBER.fullmatch(cell)}}
        else:
            fresh.append(masked(given[row]))
    return kept, fresh


def share_out(chunks: Sequence[Sequence[Member]], listed: Iterable[Member]) -> list[list[Member]]:
    """For each event, its members that are still listed."""
    kept, _ = match(chunks, listed)
    return [list(filter(None, map(kept.get, map(key, chunk)))) for chunk in chunks]


def _value(row: Key) -> tuple[tuple[bool, Decimal | str], ...]:
    return tuple((False, Decimal(text)) if NUMBER.fullmatch(text) else (True, text) for _, text in row)
