"""All that commands print. Answers go to standard output, and everything else to standard error."""

import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from srmflow.storage.redact import mask

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    """A payload's output or a file's name must not steer the terminal, nor show a credential."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], mask(text))


def say(text: str = "") -> None:
    print(plain(text))


def tell(text: str) -> None:
    print(plain(text), file=sys.stderr, flush=True)


def warn(text: str) -> None:
    tell(f"warning: {text}")


def emit_json(fields: Mapping[str, object]) -> None:
    import json

    print(mask(json.dumps(fields)))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def size(number: float) -> str:
    from rich.filesize import decimal

    return decimal(int(number))


def some(names: Sequence[str], limit: int = 8) -> str:
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more


def aligned(cells: Sequence[Sequence[str]], names: int = 1) -> Iterator[str]:
    """A table. So many columns are text, and the rest are numbers."""
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (
            cell.ljust(widths[at]) if at < names else cell.rjust(widths[at]) for at, cell in enumerate(row)
        )
        yield "  ".join(padded)


@contextmanager
def progress(label: str) -> Iterator[Callable[[int, int], None]]:
    """A bar that is told what is done of how much. In a pipe there is none."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = (label, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
