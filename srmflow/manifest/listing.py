"""Listings of the manifest, which must be whole: an entry that is left out would change a verdict.

A busy server can answer with an empty or a short listing, and report success. So a listing must show all that
earlier ones did, an empty one must be proved, and one that is in doubt is repeated until the answers agree.
"""

from __future__ import annotations

import posixpath
from collections.abc import Iterable
from contextlib import suppress

from srmflow.manifest import names
from srmflow.storage.backend import FOLDER
from srmflow.storage.faults import Fault, StorageError
from srmflow.storage.folder import FolderBackend
from srmflow.storage.store import LEDGER, NO_FOLDER, Store

_CAPS = (1000, 1024)
"""A listing whose length is a multiple of one of these is not believed until it has grown."""
_AGREEING = 3
"""So many equal answers in a row are believed."""
_MOST_ANSWERS = 10
"""Those of a folder that jobs are writing to may never be equal."""
_GIVE_UP_AFTER = 100
"""So many answers, if failures keep coming between them."""


def list_folder(store: Store, folder: str) -> dict[str, int]:
    """Names and sizes. A folder that is absent has none."""
    sizes = store.retrying(lambda: _list(store, folder))
    return list_again(store, folder) if sizes and store.is_wary and store.may_cut_listings else sizes


def list_again(store: Store, folder: str, start: str = "", *, probe: str = "") -> dict[str, int]:
    """For a caller who doubts the listing that it has just had: all that shows until the answers agree.

    They need agree only on the names that `start` so.
    """
    if not store.may_cut_listings:
        return list_folder(store, folder)
    answers = [_entries(store.seen.latest(store.url(folder)), start)]
    sizes: dict[str, int] = {}

    def ask() -> dict[str, int]:
        try:
            return _list(store, folder, probe)
        except StorageError:
            answers.clear()
            raise

    for _ in range(_GIVE_UP_AFTER):
        sizes.update(answer := store.retrying(ask))  # each answer earns the storage new patience
        answers.append(_entries(answer, start))
        if _is_settled(answers):
            return sizes
    raise StorageError(Fault.TRANSIENT, "list", store.url(folder), "its answers keep coming back short")


def list_proved(store: Store, folder: str) -> dict[str, int]:
    """`list_again` with one more file in the folder, which must show beside all the others.

    A server that always cuts at one length cannot give that.
    """
    if not (shown := store.seen.latest(store.url(folder))):
        return {}
    try:
        return _list_with_probe(store, folder, len(shown))
    except StorageError as error:
        # `drop` must work on a full storage, and reading with a credential that cannot write.
        if error.fault not in (Fault.QUOTA, Fault.PERMISSION):
            raise
    return list_again(store, folder)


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


def list_task_folders(store: Store) -> dict[str, dict[str, int]]:
    """The listing of every folder that may hold tasks' entries.

    Its callers delete or copy by what they find, and read far more than this, so it is wary.
    """
    store = store.wary()
    found: dict[str, dict[str, int]] = {}
    level = [name for name in _below(names.ROOT, list_folder(store, names.ROOT)) if "/_" not in name]
    while level:
        found.update(zip(level, store.map(lambda folder: list_folder(store, folder), level)))
        level = [name for folder in level for name in _below(folder, found[folder])]
    store.require_present()
    return found


def remember(store: Store, path: str) -> None:
    """Note an entry that was just written, which later listings must show."""
    folder, name = posixpath.split(path)
    if _lasts(name, 1):
        store.seen.add(store.url(folder), [name])


def _list(store: Store, folder: str, probe: str = "") -> dict[str, int]:
    """One try at a listing. One that is empty, or as long as a cap, is put to the test."""
    if (sizes := _ask(store, folder, probe)) is None:
        return {}
    if not probe and store.may_cut_listings and all(name.startswith(names.PROBE) for name in sizes):
        return _list_with_probe(store, folder, 0)  # a folder is made only to take an entry
    while sizes and _is_at_cap(length := len(sizes)):
        _write_probe(store, folder, length)
        if len(sizes := _ask(store, folder) or {}) == length:
            why = f"it cuts listings short at {length:,} entries"
            raise StorageError(Fault.UNSUPPORTED, "list", store.url(folder), why)
    return sizes


def _ask(store: Store, folder: str, probe: str = "") -> dict[str, int] | None:
    """The storage's answer, or None if the folder is absent. One that lacks a known entry has failed.

    On a file system only the ledger's entries are remembered, which show that it is mounted.
    """
    url, remembered = store.url(folder), folder == LEDGER or store.may_cut_listings
    known = store.seen.names(url) if remembered else frozenset()
    listing = store.try_listing(folder)
    sizes = dict(zip(listing.names, listing.sizes))
    if remembered:
        store.seen.add(
            url, [name for name, size in sizes.items() if name not in known and _lasts(name, size)]
        )
    if lacking := len(known.difference(sizes)) + bool(probe and probe not in sizes):
        detail = f"it shows {lacking:,} fewer of the entries that it has shown before"
        raise StorageError(Fault.TRANSIENT, "list", url, detail, store.seen.remedy)
    if remembered:
        store.seen.set_latest(url, listing.names)
    return None if listing is NO_FOLDER else sizes


def _lasts(name: str, size: int) -> bool:
    """Whether an entry stays for good. A server may remove an empty file, and `copy` an audit's marks."""
    return size > 0 and "~" in name and not name.endswith(names.BY_AUDIT)


def _list_with_probe(store: Store, folder: str, length: int) -> dict[str, int]:
    probe = _write_probe(store, folder, length)
    try:
        found = list_again(store, folder, probe=probe)
    finally:
        with suppress(StorageError):
            store.remove(f"{folder}/{probe}")
    sizes = {name: found[name] for name in _entries(found)}
    store.seen.set_latest(store.url(folder), list(sizes))
    return sizes


def _write_probe(store: Store, folder: str, length: int) -> str:
    """Returns the new file's name. It is empty, so that it fits on a full disk."""
    try:
        path = store.write(lambda: f"{folder}/{names.PROBE}{store.clock.token()}", b"")
    except StorageError as error:
        why = f"it may be cut short at {length:,} entries, and only a write can tell"
        raise StorageError(error.fault, "list", store.url(folder), why) from error
    return posixpath.basename(path)


def _is_settled(answers: list[set[str]]) -> bool:
    last = answers[-_AGREEING:]
    return len(answers) >= _MOST_ANSWERS or (len(last) == _AGREEING and all(one == last[0] for one in last))


def _entries(listed: Iterable[str], start: str = "") -> set[str]:
    return {name for name in listed if name.startswith(start) and not name.startswith(names.PROBE)}


def _is_at_cap(length: int) -> bool:
    return any(length % cap == 0 for cap in _CAPS)


def _below(folder: str, sizes: dict[str, int]) -> list[str]:
    return [f"{folder}/{name}" for name, size in sizes.items() if size == FOLDER]
