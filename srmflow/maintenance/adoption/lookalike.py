"""For a path where nothing stands, the file that the user probably meant."""

import difflib
import posixpath
from collections import deque
from contextlib import suppress

from srmflow.manifest import names
from srmflow.storage.backend import FOLDER
from srmflow.storage.faults import StorageError
from srmflow.storage.store import Store

_LISTINGS = 40
_FILES_OF_A_FOLDER = 50


def lookalike(store: Store, path: str) -> str | None:
    """A URL, from a few listings below the storage or else below a neighbour of a similar name."""
    with suppress(StorageError):
        return _below(store, store.root, path) or _beside(store, path)
    return None


def _beside(store: Store, path: str) -> str | None:
    parent, name = posixpath.split(store.root)
    others = [other for other, size in store.sizes(parent).items() if size == FOLDER and other != name]
    close = difflib.get_close_matches(name, others, n=1)
    return _below(store, store.below(parent, close[0]), path) if close else None


def _below(store: Store, top: str, path: str) -> str | None:
    files: list[str] = []
    folders = deque([""])
    for _ in range(_LISTINGS):
        if not folders:
            break
        folder = folders.popleft()
        entries = sorted(store.sizes(store.below(top, folder)).items())
        entries = [(name, size) for name, size in entries if name != names.ROOT and names.MARK not in name]
        ours = [(posixpath.join(folder, name), size) for name, size in entries]
        files += [name for name, size in ours if size != FOLDER][:_FILES_OF_A_FOLDER]
        folders.extend(name for name, size in ours if size == FOLDER)
    close = difflib.get_close_matches(path, files, n=1, cutoff=0)
    return store.below(top, close[0]) if close else None
