"""Writes a local file that other processes may be reading."""

from __future__ import annotations

import os
from pathlib import Path


def atomic_write(file: Path, content: str | bytes, mode: int = 0o666) -> None:
    """Replace the file in one step, so that readers see the old content or the new."""
    draft = file.with_name(f".draft.{os.urandom(8).hex()}")
    try:
        draft.touch(mode)
        draft.write_bytes(os.fsencode(content))
        draft.replace(file)
    except OSError:
        draft.unlink(missing_ok=True)  # it may hold a credential, under a name that nobody knows
        raise
