"""Listings of the manifest, which must be whole: an entry that is left out would change a verdict."""

from __future__ import annotations

from srmflow.manifest import names
from srmflow.storage.backend import FOLDER
from srmflow.storage.faults import Fault, StorageError
from srmflow.storage.folder import FolderBackend
from srmflow.storage.store import Store

_CAPS = (1000, 1024)
"""A server that cuts listings short without saying so is taken to do it at a multiple of one of these."""


def list_folder(store: Store, folder: str) -> dict[str, int]:
    """Names and sizes. A listing as long as a cap is whole only if it grows when the folder does."""
    sizes = store.sizes(folder)
    while _may_be_cut(length := len(sizes)):
        try:
            store.write(lambda: f"{folder}/_probe-{store.clock.token()}", b"\n")
        except StorageError as error:
            why = f"it may be cut short at {length:,} entries, and only a write can tell"
            raise StorageError(error.fault, "list", store.url(folder), why) from error
        if len(sizes := store.sizes(folder)) == length:
            why = f"it cuts listings short at {length:,} entries"
            raise StorageError(Fault.UNSUPPORTED, "list", store.url(folder), why)
    return sizes


def list_starting(store: Store, folder: str, start: str) -> dict[str, int]:
    """The names that start so, with their sizes. A mounted file system is asked for no other size."""
    backend = store.backend(folder)
    if isinstance(backend, FolderBackend):
        found = store.retrying(lambda: backend.names(store.url(folder)))
        if not _may_be_cut(len(found)):
            sizes = {name: store.size(f"{folder}/{name}") for name in found if name.startswith(start)}
            return {name: size for name, size in sizes.items() if size is not None}
    return {name: size for name, size in list_folder(store, folder).items() if name.startswith(start)}


def _may_be_cut(length: int) -> bool:
    return any(length and length % cap == 0 for cap in _CAPS)


def list_task_folders(store: Store) -> dict[str, dict[str, int]]:
    """The listing of every folder that may hold tasks' entries."""
    found: dict[str, dict[str, int]] = {}
    level = [name for name in _below(names.ROOT, store.sizes(names.ROOT)) if "/_" not in name]
    while level:
        found.update(zip(level, store.map(lambda folder: list_folder(store, folder), level)))
        level = [name for folder in level for name in _below(folder, found[folder])]
    return found


def _below(folder: str, sizes: dict[str, int]) -> list[str]:
    return [f"{folder}/{name}" for name, size in sizes.items() if size == FOLDER]
