"""Writes the files of a plan's folder that other processes may be reading."""

import os
from pathlib import Path


def atomic_write(file: Path, text: str, mode: int = 0o666) -> None:
    """Replace the file in one step, so that readers see the old text or the new."""
    draft = file.with_name(f".draft.{os.getpid()}.{file.name[:100]}")
    draft.touch(mode)
    draft.write_text(text)
    draft.replace(file)
