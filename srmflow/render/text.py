"""Small helpers for the words and tables that users read."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from srmflow.errors import first_few
from srmflow.storage.redact import mask

some = first_few
DEFAULT_FILE = Path("srmflow.toml")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    """The text with no control character that could steer the terminal, and no credential."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], mask(text))


def json_line(fields: Mapping[str, object]) -> str:
    import json

    return mask(json.dumps(fields))


def tally(done: int, total: int, excluded: int) -> str:
    """Such as `3 of 4 tasks done`. Every command counts in these words, so that all name one total."""
    text = f"{done:,} of {count(total, 'task')} done"
    return f"{text}, {excluded:,} excluded" if excluded else text


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def by_kind(counts: Mapping[str, int]) -> str:
    """Such as `2 lost, 1 orphan`. Kinds of which there is none are left out."""
    return ", ".join(f"{number:,} {kind}" for kind, number in counts.items() if number)


def size(number: float) -> str:
    from rich.filesize import decimal

    return decimal(int(number))


def aligned(cells: Sequence[Sequence[str]], names: int = 1) -> Iterator[str]:
    """A table. So many columns are text, and the rest are numbers."""
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (
            cell.ljust(widths[at]) if at < names else cell.rjust(widths[at]) for at, cell in enumerate(row)
        )
        yield "  ".join(padded)
