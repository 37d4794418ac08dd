"""Waits for processes that still write a result after the command has ended."""

from __future__ import annotations

import time
from collections.abc import Sequence
from pathlib import Path

from srmflow.worker.causes import Failure
from srmflow.worker.descendants import stragglers
from srmflow.worker.outputs import covers

WRITERS_PATIENCE = 60.0
_DRAINING_PATIENCE = 10.0
"""Seconds, for a reader of a pipe that has opened no result yet, such as `sort -o`."""


def await_writers(
    session: int, began: int, folder: Path, *, results: Sequence[str], stdout: str, limit: float | None
) -> None:
    """Wait for the writers of results. After `program > >(gzip >out.gz)`, the shell ends before gzip."""
    folder, started = folder.resolve(), time.monotonic()
    patience = min(WRITERS_PATIENCE, limit or WRITERS_PATIENCE)
    log = folder / stdout  # every helper inherits it
    while left := stragglers(session, began):
        waited = time.monotonic() - started
        held = [
            (one.name, path.relative_to(folder).as_posix())
            for one in left
            for path in one.writes
            if path.is_relative_to(folder) and (one.draining or path != log)
        ]
        held = [pair for pair in held if any(covers(result, pair[1]) for result in results)]
        if held and waited > patience:
            raise Failure(
                "invalid-output",
                f"{held[0][0]} was still writing {held[0][1]} {patience:g} s after the command had ended",
                "Make the script end that process, or `wait` for it.",
            )
        if not held and not (waited < _DRAINING_PATIENCE and any(one.draining for one in left)):
            return
        time.sleep(min(0.01 + waited / 10, 1))
