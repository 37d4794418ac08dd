"""Shows that a copy's files are other files than the source's.

A link, a mount or another protocol may lead to the same files. They would pass for a perfect copy, and go
when the source is removed.
"""

import os
import posixpath
from collections.abc import Iterable
from contextlib import suppress

from srmflow.errors import UsageError
from srmflow.manifest import names
from srmflow.manifest.names import PROBE
from srmflow.storage import transfer, urls
from srmflow.storage.store import Store


def refuse_same_storage(source: Store, target: Store, *, has_records: bool) -> None:
    """Refuse a target that is the source. The manifest is tried by itself: it may lie elsewhere."""
    folders = ["", names.ROOT] if has_records else [""]
    for folder in folders:
        if _is_same_folder(source, target, folder):
            raise _alias(target.url(folder), "the campaign's own storage")


def refuse_same_folders(source: Store, target: Store, folders: Iterable[str]) -> None:
    """Refuse folders or files that are the source's. Only one with a name in common costs a write."""

    def check(folder: str) -> None:
        there = target.listing_if_any(folder)
        if there is not None and not there.names:
            return
        here = source.listing_if_any(folder)
        if there is not None and here is not None:
            if not (common := sorted(set(there.names) & set(here.names))):
                return
            for path in (posixpath.join(folder, name) for name in common):
                if _is_link(source.url(path), target.url(path)):
                    raise _alias(target.url(path), source.url(path))
        if folder and _is_same_folder(source, target, folder):
            raise _alias(target.url(folder), source.url(folder))

    target.map(check, sorted(folders))


def may_be_linked(source: Store, target: Store, path: str) -> bool:
    """Whether both sides show the same size and time, which is all that a server shows of a link."""
    if urls.is_local(source.url(path)) and urls.is_local(target.url(path)):
        return False  # `refuse_same_folders` has asked the file system
    return source.stat(path) == target.stat(path)


def _is_same_folder(source: Store, target: Store, folder: str) -> bool:
    """Whether a new file at the target shows at the source. `clean` knows it, if it is left behind."""

    def name() -> str:
        if folder == names.ROOT:
            return f"{folder}/{PROBE}{target.clock.token()}"
        return names.beside(posixpath.join(folder, "probe"), "upload", target.clock.token())

    probe = target.write(name, b"\n")
    try:
        return source.stat(probe) is not None
    finally:
        transfer.discard(target, probe)


def _is_link(source_url: str, target_url: str) -> bool:
    """Whether a local target is a link to the source's file. Folders are left to their own probes."""
    if not urls.is_local(target_url) or os.path.isdir(target_url):
        return False
    if not urls.is_local(source_url):
        return os.path.islink(target_url)
    with suppress(OSError):
        return os.path.samefile(source_url, target_url)
    return False


def _alias(url: str, what: str) -> UsageError:
    return UsageError(
        f"{url} is another address of {what}, so a copy there would be no copy", "Name a new folder."
    )
