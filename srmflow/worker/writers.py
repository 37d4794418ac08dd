"""Waits for processes that still write a result after the command has ended."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from srmflow.worker.causes import Failure
from srmflow.worker.descendants import stragglers
from srmflow.worker.outputs import covers

if TYPE_CHECKING:
    from srmflow.worker.payload import Command

WRITERS_PATIENCE = 60.0
_DRAINING_PATIENCE = 10.0
"""Seconds, for a reader of a pipe that has opened no result yet, such as `sort -o`."""


def await_writers(session: int, began: int, command: Command) -> None:
    """Wait for the writers of results. After `program > >(gzip >out.gz)`, the shell ends before gzip."""
    folder, started = command.folder.resolve(), time.monotonic()
    patience = min(WRITERS_PATIENCE, command.max_runtime or WRITERS_PATIENCE)
    log = folder / command.stdout  # every helper inherits it
    while left := stragglers(session, began):
        waited = time.monotonic() - started
        held = [
            (one.name, path.relative_to(folder).as_posix())
            for one in left
            for path in one.writes
            if path.is_relative_to(folder) and (one.draining or path != log)
        ]
        held = [pair for pair in held if any(covers(result, pair[1]) for result in command.results)]
        if held and waited > patience:
            raise Failure(
                "invalid-output",
                f"{held[0][0]} was still writing {held[0][1]} {patience:g} s after the command had ended",
                "Make the script end that process, or `wait` for it.",
            )
        if not held and not (waited < _DRAINING_PATIENCE and any(one.draining for one in left)):
            return
        time.sleep(min(0.01 + waited / 10, 1))
