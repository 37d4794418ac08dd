"""The user's cache, for what is slow to find out, or cannot be found out from every shell."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from srmflow.storage.atomic_write import atomic_write


def recall(key: str) -> str:
    """What is remembered under this key, or nothing."""
    return os.fsdecode(recall_bytes(key))


def remember(key: str, text: str) -> None:
    remember_bytes(key, os.fsencode(text))


def recall_bytes(key: str) -> bytes:
    with suppress(OSError):
        return _file(key).read_bytes()
    return b""


def remember_bytes(key: str, content: bytes) -> None:
    """Without a cache that can be written, nothing is remembered."""
    file = _file(key)
    with suppress(OSError):
        if recall_bytes(key) != content:
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            atomic_write(file, content)


def _file(key: str) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "srmflow")
    return cache / hashlib.sha256(os.fsencode(key)).hexdigest()
