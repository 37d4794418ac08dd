"""Lists a folder that a task reads. No record names its files, so nothing else would miss a hidden one."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, cast

from srmflow.storage import transfer, urls
from srmflow.storage.backend import Entry, Listing
from srmflow.storage.faults import Fault, StorageError
from srmflow.storage.folder import FolderBackend
from srmflow.storage.store import SECOND_LOOKS, Store

if TYPE_CHECKING:
    from srmflow.storage.webdav.backend import WebdavBackend

_REPORT_ERRORS = ("apache", "nginx", "xrootd")
"""WebDAV servers that refuse a folder which they cannot read. dCache and rclone show it as empty."""
_HIDES_DOT_FILES = "nginx"
_PROBE = ".probe.srmflow-"
_CHUNK = 100
"""dCache ends a listing that times out after a multiple of so many entries."""
_REMEDY = "Pack the folder into one file, name its files one by one, or read it over root://."


def walk_input(store: Store, folder: str) -> dict[str, Entry]:
    """Like `Store.walk`, but PARTIAL where the listings may lack a file."""
    if urls.is_local(store.url(folder)):
        return store.walk(folder, listing=lambda below: _list_with_its_links(store, below))
    if not store.url(folder).startswith(("dav", "http")):
        return store.walk(folder, listing=lambda below: _list(store, below))
    backend = cast("WebdavBackend", store.backend(folder))
    server = store.retrying(lambda: backend.server_name(store.url(folder))).lower()

    def listing(below: str) -> Listing:
        found = _list_until_repeated(store, below)
        is_top = below.rstrip("/") == folder.rstrip("/")
        if not found.names and (is_top or not server.startswith(_REPORT_ERRORS)):
            detail = (
                "it shows as empty, which is also how a WebDAV server shows a folder that it fails to read"
            )
            raise StorageError(
                Fault.PARTIAL,
                "list",
                store.url(below),
                detail,
                f"If it is empty, put a file there. {_REMEDY}",
            )
        return found

    files = store.walk(folder, listing=listing)
    has_dot_files = any(path.startswith(".") or "/." in path for path in files)
    if server.startswith(_HIDES_DOT_FILES) and not has_dot_files and not _shows_a_dot_file(store, folder):
        detail = "nginx leaves out the names that start with a dot"
        raise StorageError(Fault.PARTIAL, "list", store.url(folder), detail, _REMEDY)
    return {path: entry for path, entry in files.items() if not path.startswith(_PROBE)}


def _list(store: Store, folder: str) -> Listing:
    """One listing. The folder has just been seen, so ABSENT is an error here, and no empty listing."""
    return store.retrying(lambda: store.backend(folder).listdir(store.url(folder)))


def _list_with_its_links(store: Store, folder: str) -> Listing:
    """A listing of a file system passes over a link to nothing, such as to a disk that is not mounted."""
    found, url = _list(store, folder), store.url(folder)
    for name in FolderBackend().names(url):
        if os.path.islink(path := f"{url}/{name}") and not os.path.exists(path):
            raise StorageError(Fault.ABSENT, "read", path, "it is a link to nothing", "Mend or remove it.")
    return found


def _list_until_repeated(store: Store, folder: str) -> Listing:
    """A listing that came twice in a row, or four times if its length is that of one that was cut."""
    last, repeats = _list(store, folder), 0
    for wait in (0, *SECOND_LOOKS, *SECOND_LOOKS):
        if wait:
            store.clock.sleep(wait)
        found = _list(store, folder)
        repeats = repeats + 1 if _without_probes(found) == _without_probes(last) else 0
        if repeats >= (1 if len(found.names) % _CHUNK else 3):
            return found
        last = found
    raise StorageError(Fault.TRANSIENT, "list", store.url(folder), "its listings keep differing")


def _without_probes(listing: Listing) -> set[str]:
    """Other jobs that read the folder may be writing theirs."""
    return {name for name in listing.names if not name.startswith(_PROBE)}


def _shows_a_dot_file(store: Store, folder: str) -> bool:
    """Whether a probe with a dot shows in a listing. nginx may only stand in front of another server."""
    name = _PROBE + os.urandom(8).hex()
    path = store.below(folder, name)
    try:
        store.backend(path).write(store.url(path), b"")
        return name in _list(store, folder).names
    except StorageError:
        return False
    finally:
        transfer.discard(store, path)
