"""The user's cache, for what is slow to find out, or cannot be found out from every shell."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path


def recall(key: str) -> str:
    """Empty if nothing is remembered."""
    with suppress(OSError, ValueError):
        return _file(key).read_text()
    return ""


def remember(key: str, text: str) -> None:
    """Without a cache that can be written, nothing is remembered."""
    file = _file(key)
    with suppress(OSError, ValueError):
        if recall(key) != text:
            file.parent.mkdir(parents=True, exist_ok=True)
            draft = file.with_suffix(f".{os.getpid()}")
            draft.write_text(text)
            draft.replace(file)


def _file(key: str) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "srmflow")
    return cache / hashlib.sha256(os.fsencode(key)).hexdigest()
