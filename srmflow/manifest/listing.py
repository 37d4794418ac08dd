"""Listings of the manifest, which must be whole: an entry that is left out would change a verdict.

A busy server can answer with an empty or a short listing, and report success. So a listing must show all that
earlier ones did, an empty one must be proved, and one on which much depends is asked for again.
"""

from __future__ import annotations

import posixpath
from contextlib import suppress

from srmflow.manifest import names
from srmflow.storage.backend import FOLDER
from srmflow.storage.faults import Fault, StorageError
from srmflow.storage.folder import FolderBackend
from srmflow.storage.store import LEDGER, NO_FOLDER, Store

_CAPS = (1000, 1024)
"""A listing whose length is a multiple of one of these is not believed until it has grown."""
_MORE_LOOKS = 2


def list_folder(store: Store, folder: str) -> dict[str, int]:
    """Names and sizes. A folder that is absent has none."""
    sizes = _list(store, folder)
    if (
        sizes is not None
        and all(name.startswith(names.PROBE) for name in sizes)
        and may_cut_listings(store, folder)
    ):
        # A folder is made only to take an entry, so one that shows none is suspect.
        sizes = _prove_whole(store, folder, {}) or _list(store, folder)
    while sizes and _is_at_cap(length := len(sizes)):
        _write_probe(store, folder, length)
        if len((sizes := _list(store, folder)) or ()) == length:
            why = f"it cuts listings short at {length:,} entries"
            raise StorageError(Fault.UNSUPPORTED, "list", store.url(folder), why)
    return sizes or {}


def list_again(store: Store, folder: str) -> dict[str, int]:
    """All that a few more listings show, for a caller who doubts the first."""
    sizes: dict[str, int] = {}
    for _ in range(_MORE_LOOKS):
        sizes.update(list_folder(store, folder))
    return sizes


def list_proved(store: Store, folder: str) -> dict[str, int]:
    """A listing that a server cannot give if it always cuts at one length. It costs a write."""
    sizes = list_folder(store, folder)
    return sizes and _prove_whole(store, folder, sizes)


def remember(store: Store, path: str) -> None:
    """Note an entry that was just written, which later listings must show."""
    folder, name = posixpath.split(path)
    if _lasts(name, 1):
        store.seen.add(store.url(folder), [name])


def may_cut_listings(store: Store, folder: str) -> bool:
    """Whether a listing may be short without an error. A server's may, but not a file system's."""
    return not isinstance(store.backend(folder), FolderBackend)


def _list(store: Store, folder: str, *expected: str) -> dict[str, int] | None:
    """One listing, or None if the folder is absent.

    On a file system only the ledger's entries are remembered, which show that it is mounted.
    """
    url, remembered = store.url(folder), folder == LEDGER or may_cut_listings(store, folder)
    listing = store.listing(folder, store.seen.names(url).union(expected) if remembered else frozenset())
    sizes = dict(zip(listing.names, listing.sizes))
    if remembered:
        store.seen.add(url, [name for name, size in sizes.items() if _lasts(name, size)])
    return None if listing is NO_FOLDER else sizes


def _lasts(name: str, size: int) -> bool:
    """Whether an entry stays for good. A server may remove an empty file, and `copy` an audit's marks."""
    return size > 0 and "~" in name and not name.endswith(names.BY_AUDIT)


def _prove_whole(store: Store, folder: str, sizes: dict[str, int]) -> dict[str, int]:
    """List a folder with one more file in it, which must show beside all the others."""
    try:
        probe = _write_probe(store, folder, len(sizes))
    except StorageError as error:
        # `drop` must work on a full storage, and reading with a credential that cannot write.
        if error.fault is Fault.QUOTA or (sizes and error.fault is Fault.PERMISSION):
            return store.look_until(lambda: _list(store, folder) or {}, bool)
        raise
    try:
        found = _list(store, folder, probe) or {}
    finally:
        with suppress(StorageError):
            store.remove(f"{folder}/{probe}")
    return {name: size for name, size in found.items() if not name.startswith(names.PROBE)}


def _write_probe(store: Store, folder: str, length: int) -> str:
    """Returns the new file's name."""
    try:
        return posixpath.basename(store.write(lambda: f"{folder}/{names.PROBE}{store.clock.token()}", b"\n"))
    except StorageError as error:
        why = f"it may be cut short at {length:,} entries, and only a write can tell"
        raise StorageError(error.fault, "list", store.url(folder), why) from error


def list_starting(store: Store, folder: str, start: str) -> dict[str, int]:
    """The names that start so, with their sizes. A mounted file system is asked for no other size."""
    backend = store.backend(folder)
    if isinstance(backend, FolderBackend):
        found = store.retrying(lambda: backend.names(store.url(folder)))
        if found and not _is_at_cap(len(found)):
            sizes = {name: store.size(f"{folder}/{name}") for name in found if name.startswith(start)}
            return {name: size for name, size in sizes.items() if size is not None}
    if not (whole := list_folder(store, folder)):
        store.require_present()
    return {name: size for name, size in whole.items() if name.startswith(start)}


def _is_at_cap(length: int) -> bool:
    return any(length % cap == 0 for cap in _CAPS)


def list_task_folders(store: Store) -> dict[str, dict[str, int]]:
    """The listing of every folder that may hold tasks' entries.

    Its callers delete or copy by what they find, and read far more than this, so each folder is asked again.
    """

    def list_surely(folder: str) -> dict[str, int]:
        sizes = list_folder(store, folder)
        return sizes | list_again(store, folder) if sizes and may_cut_listings(store, folder) else sizes

    found: dict[str, dict[str, int]] = {}
    level = [name for name in _below(names.ROOT, list_surely(names.ROOT)) if "/_" not in name]
    while level:
        found.update(zip(level, store.map(list_surely, level)))
        level = [name for folder in level for name in _below(folder, found[folder])]
    store.require_present()
    return found


def _below(folder: str, sizes: dict[str, int]) -> list[str]:
    return [f"{folder}/{name}" for name, size in sizes.items() if size == FOLDER]
