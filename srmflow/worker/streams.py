"""Carries what a payload prints to the job's log: as it comes, without credentials, and not without bound."""

from __future__ import annotations

import os
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import IO, Callable

from srmflow.storage.redact import redact

KEPT = 4 << 20
"""Bytes at the start of a stream that reach the log, and as many at its end."""
TAIL = 4096
_BLOCK = 1 << 16
_SIGN_OF_LIFE = 10.0
"""Seconds between the single lines that are shown of the part in between."""

Sink = Callable[[bytes], None]
"""Takes the blocks of a stream, and then an empty one."""


def write_all(descriptor: int, data: bytes) -> None:
    """Write to a log, and pass over an error: that must not stop the payload."""
    with suppress(OSError):
        while data:
            data = data[os.write(descriptor, data) :]


class Log:
    """A sink that passes on whole lines, since half a credential would not be recognised."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._held = bytearray()
        self._shown = self._dropped = 0
        self._last_shown = 0.0

    def __call__(self, block: bytes) -> None:
        self._held += block
        if not block:
            self._finish()
        elif self._shown < KEPT:
            end = max(self._held.rfind(b"\n"), self._held.rfind(b"\r")) + 1
            if not end and len(self._held) > _BLOCK:
                end = self._held.rfind(b" ") + 1 or len(self._held)
            self._show(self._held[:end])
            self._shown += end
            del self._held[:end]
        else:
            excess = max(0, len(self._held) - KEPT)
            self._dropped += excess
            del self._held[:excess]
            lines = self._held[-1000:].splitlines()[1:-1]
            if lines and time.monotonic() - self._last_shown > _SIGN_OF_LIFE:
                self._show(b"srmflow: the latest line is: " + lines[-1] + b"\n")

    def _finish(self) -> None:
        if self._dropped:
            cut = self._held.find(b"\n") + 1
            del self._held[:cut]
            self._show(
                f"srmflow: {self._dropped + cut:,} bytes are left out here. "
                "To keep all, name a file with `stdout` or `stderr`, and make it an output.\n".encode()
            )
        self._show(self._held)

    def _show(self, data: bytes | bytearray) -> None:
        self._last_shown = time.monotonic()
        text = redact(data.decode(errors="surrogateescape"))
        write_all(self._descriptor, text.encode(errors="surrogateescape"))


def pump(source: IO[bytes], sink: Sink, tail: bytearray) -> None:
    """Pass a pipe on to `sink`, and keep its end in `tail`."""
    with source:
        while block := os.read(source.fileno(), _BLOCK):
            tail[:] = (tail + block)[-TAIL:]
            sink(block)
    sink(b"")


def follow(path: Path, start: int, ended: threading.Event, sink: Sink) -> None:
    """Show a file that the payload writes by itself, unless it turns out to hold no text."""
    with suppress(OSError), path.open("rb") as file:
        file.seek(start)
        last = False
        while not last:
            last = ended.wait(1)
            while (block := file.read(_BLOCK)) and b"\0" not in block:
                sink(block)
            if block:
                break
    sink(b"")


def say(text: str) -> None:
    """Print a line of the worker's own to standard error."""
    write_all(2, f"srmflow: {text}\n".encode(errors="backslashreplace"))
