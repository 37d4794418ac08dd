"""The progress bar of a long operation, in a terminal or in a notebook."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from html import escape
from typing import Any

_NOTEBOOK_REFRESH_SECONDS = 0.2


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """Yields a function that is told what is done of how much. In a pipe there is no bar."""
    ipython = sys.modules.get("IPython")
    if ipython and hasattr(ipython.get_ipython(), "kernel"):
        yield from _in_notebook(label, ipython.display.display)
    elif sys.stderr.isatty():
        yield from _in_terminal(label)
    else:
        yield lambda done, total: None


def _in_terminal(label: str) -> Iterator[Callable[[int, int], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = (label, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _in_notebook(label: str, display: Any) -> Iterator[Callable[[int, int], None]]:
    """Plain HTML, since rich's bar needs ipywidgets there."""
    handle = display({"text/html": f"{escape(label)} <progress></progress>"}, raw=True, display_id=True)
    due = 0.0

    def update(done: int, total: int) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + _NOTEBOOK_REFRESH_SECONDS
            bar = f'{escape(label)} <progress value="{done}" max="{total}"></progress> {done:,} of {total:,}'
            handle.update({"text/html": bar}, raw=True)

    try:
        yield update
    finally:
        handle.update({"text/html": ""}, raw=True)
