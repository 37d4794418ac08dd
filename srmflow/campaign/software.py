"""Names an archive, an image or a folder by its content, without reading gigabytes at every command."""

import hashlib
import json
import os
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from srmflow.campaign.remembered import recall, remember
from srmflow.errors import UsageError

GIT = ".git"
_WORTH_REMEMBERING = 8 << 20
_SETTLED_NS = 2 * 10**9
"""A file that changed more recently could change again and keep its times."""


def contents(
    folder: Path, prefix: str = "", *, with_git: bool = False, is_image: bool = False
) -> Iterator[tuple[str, os.stat_result]]:
    """All below a folder, sorted. Links are not followed. Python's caches and `.git` are left out.

    So is what the user could not read inside an image either, such as its etc/shadow, and its devices.
    """
    with os.scandir(folder / prefix) as entries:
        found = sorted((entry.name, entry.stat(follow_symlinks=False)) for entry in entries)
    for name, status in found:
        if is_image and not _is_readable(folder / prefix / name, status):
            continue
        if name != "__pycache__" and (with_git or name != GIT):
            yield prefix + name, status
            if stat.S_ISDIR(status.st_mode):
                yield from contents(folder, f"{prefix}{name}/", with_git=with_git, is_image=is_image)


def _is_readable(path: Path, status: os.stat_result) -> bool:
    if stat.S_ISDIR(status.st_mode):
        return os.access(path, os.R_OK | os.X_OK)
    return stat.S_ISLNK(status.st_mode) or (stat.S_ISREG(status.st_mode) and os.access(path, os.R_OK))


class CodeDigests(NamedTuple):
    """Of a file, its SHA-256. Times and owners play no part."""

    today: str
    with_git: str
    """As records of formats 1 and 2 have it, which counted `.git` too."""


def digests(source: Path, *, is_image: bool = False) -> CodeDigests:
    try:
        is_folder = source.is_dir()
        entries = (
            [*contents(source, with_git=True, is_image=is_image)] if is_folder else [("", source.stat())]
        )
        kept = [entry for entry in entries if not is_in_git(entry[0])]
        today = _digest(source, kept, "")
        return CodeDigests(today, today if len(kept) == len(entries) else _digest(source, entries, GIT))
    except OSError as error:
        raise UsageError(f"cannot read {error.filename}: {error.strerror}", "Check the path.") from None


def is_in_git(name: str) -> bool:
    return GIT in name.split("/")


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _digest(source: Path, entries: list[tuple[str, os.stat_result]], variant: str) -> str:
    """The digest of these entries, from the cache if none has changed. Each `variant` has its own place."""
    settled = all(time.time_ns() - status.st_ctime_ns > _SETTLED_NS for _, status in entries)
    stamp = _hash([(name, s.st_size, s.st_ino, s.st_mtime_ns, s.st_ctime_ns) for name, s in entries])
    with suppress(ValueError):
        known_stamp, known = json.loads(recall(f"digest {source}{variant}"))
        if known_stamp == stamp:
            return str(known)
    parts = [(name, _summary(source / name, status)) for name, status in entries]
    result = _hash(parts) if source.is_dir() else parts[0][1].removeprefix("+x ")
    if settled and sum(status.st_size + 4096 for _, status in entries) > _WORTH_REMEMBERING:
        remember(f"digest {source}{variant}", json.dumps([stamp, result]))
    return result


def _summary(path: Path, status: os.stat_result) -> str:
    if stat.S_ISLNK(status.st_mode):
        return f"-> {os.readlink(path)}"
    if stat.S_ISDIR(status.st_mode):
        return "/"
    if not stat.S_ISREG(status.st_mode):
        raise UsageError(f"{path} is no plain file", "Remove it.")
    return f"+x {sha256(path)}" if status.st_mode & stat.S_IXUSR else sha256(path)


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()
