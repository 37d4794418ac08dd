"""Storage operations by path, with retries. An answer is present or absent; unknown is an exception."""

from __future__ import annotations

import os
import posixpath
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Callable, TypeVar

from srmflow.storage import urls
from srmflow.storage.backend import FOLDER, Backend, Entry, Listing, Recall
from srmflow.storage.clock import Clock
from srmflow.storage.faults import Fault, StorageError
from srmflow.storage.folder import FolderBackend
from srmflow.storage.parallel import in_background, parallel_map
from srmflow.storage.registry import Backends, backends_for
from srmflow.storage.retry import Patience, persist
from srmflow.storage.seen import SeenEntries
from srmflow.storage.settings import Transfer

T = TypeVar("T")
U = TypeVar("U")

SECOND_LOOKS = (0.2, 0.8, 2.0)
"""Waits before asking again for a file that should be there: a redirector can lag behind a write."""
INTERACTIVE = Patience(seconds=4.0)
MANIFEST = "_srmflow"
"""The folder of the records."""
LEDGER = f"{MANIFEST}/_ledger"
"""The folder that is written first and removed last, so that it shows whether the storage is there."""
NO_FOLDER = Listing((), (), ())
"""The listing of a folder that is absent. Only `is` tells it from that of an empty one."""
_NO_LISTING = (Fault.PARTIAL, Fault.PERMISSION, Fault.UNSUPPORTED)
RECORDS_ON_TAPE = "Commands wait while records are recalled. Move `_srmflow/` to disk, and set `manifest`."
_LISTING_NEEDED = (
    "Check the path, and that your credential may list it (a token needs `storage.read`). "
    "If this storage lists nothing, keep the records elsewhere with `manifest = URL`."
)


@dataclass(frozen=True)
class Store:
    """A `path` is relative to `root`, or else a normalised absolute address."""

    root: str
    settings: Transfer
    backends: Backends
    streams: threading.Semaphore
    clock: Clock = field(default_factory=Clock)
    patience: Patience = INTERACTIVE
    manifest: str = ""
    """Stands in for `root` in the paths of `MANIFEST`."""
    seen: SeenEntries = field(default_factory=SeenEntries)
    is_wary: bool = False

    def waiting(self, patience: Patience) -> Store:
        """The same store with another patience. With `Patience(0)` it hardly retries."""
        return replace(self, patience=patience)

    def wary(self) -> Store:
        """The same store for those who delete or mark: it believes no single listing of the manifest."""
        return replace(self, is_wary=True)

    @property
    def may_cut_listings(self) -> bool:
        """A server may cut the manifest's listings without an error. A file system reports its failures."""
        return not isinstance(self.backend(MANIFEST), FolderBackend)

    def url(self, path: str) -> str:
        if urls.is_absolute(path):
            return path
        return urls.join(self.manifest if self.manifest and in_manifest(path) else self.root, path)

    def backend(self, path: str) -> Backend:
        return self.backends.of(self.url(path))

    def retrying(self, action: Callable[[], T]) -> T:
        return persist(action, self.patience, self.clock)

    def map(self, function: Callable[[T], U], items: Iterable[T], at_most: int = sys.maxsize) -> list[U]:
        limit = min(at_most, self.settings.connections)
        return parallel_map(function, list(items), limit, sparing=urls.is_local(self.root))

    def start(self, calls: Callable[[], T]) -> Callable[[], T]:
        """Let `calls` wait for the storage while the caller computes. Call the result to get theirs."""
        return in_background(calls) if self.settings.connections > 1 else calls

    def look_until(self, look: Callable[[], T], settled: Callable[[T], bool]) -> T:
        """The first answer that is `settled`, or the one after the last of the second looks."""
        answer = look()
        for wait in SECOND_LOOKS:
            if settled(answer):
                break
            self.clock.sleep(wait)
            answer = look()
        return answer

    def stat(self, path: str, *, expected: bool = False) -> Entry | None:
        """A file's entry, or None. With `expected`, it is absent only after a few second looks."""
        ask = self.backend(path).stat
        return self.look_until(lambda: self._ask(ask, path), lambda entry: bool(entry) or not expected)

    def shows(self, path: str) -> bool:
        """Whether the file can be seen now. A storage that fails counts as one that lacks it."""
        with suppress(StorageError):
            return self.stat(path) is not None
        return False

    def size(self, path: str, *, expected: bool = False) -> int | None:
        entry = self.stat(path, expected=expected)
        return None if entry is None else entry.size

    def listing(self, folder: str) -> Listing:
        """A folder that is absent is empty."""
        return self.retrying(lambda: self.try_listing(folder))

    def try_listing(self, folder: str) -> Listing:
        try:
            return _unless_absent(self.backend(folder).listdir, self.url(folder)) or NO_FOLDER
        except StorageError as error:
            if error.fault in (Fault.PERMISSION, Fault.UNSUPPORTED) and in_manifest(folder):
                error.remedy = _LISTING_NEEDED
            raise

    def expect_ledger(self) -> None:
        """From now on, a storage without its ledger has gone."""
        self.seen.ledgers.add(self.url(LEDGER))

    def require_present(self) -> None:
        """Raise if the storage has lost its ledger. Then what it does not show is unknown, not absent."""
        self.retrying(self._refuse_if_gone)

    def _refuse_if_gone(self) -> None:
        if self.url(LEDGER) not in self.seen.ledgers:
            return
        listing = _unless_absent(self.backend(LEDGER).listdir, self.url(LEDGER))
        if not (listing and listing.names):
            raise StorageError(Fault.TRANSIENT, "find", self.url(LEDGER), "it has gone", self.seen.remedy)
        if self.manifest and urls.is_local(self.root) and not os.path.isdir(self.root):
            remedy = "Check that its disk is mounted. If it was removed on purpose, make the folder again."
            raise StorageError(Fault.TRANSIENT, "find", self.root, "it has gone", remedy)

    def listing_if_any(self, folder: str, expected: Sequence[str] = ()) -> Listing | None:
        """A folder of outputs, or None if they cannot be listed here and must be asked for by name.

        An object store calls every folder absent, which a few of the `expected` paths may belie.
        """
        try:
            listing = self._ask(self.backend(folder).listdir, folder)
        except StorageError as error:
            if error.fault in _NO_LISTING:
                return None
            raise
        if listing is None and self.manifest and any(self.map(self.stat, {*expected[:2], *expected[-1:]})):
            return None
        return listing or NO_FOLDER

    def sizes_in(self, folder: str, paths: Sequence[str]) -> dict[str, int]:
        """By path: those of `paths` that stand in `folder`, and whatever else a listing shows there."""
        if (listing := self.listing_if_any(folder, paths)) is None:
            return {path: size for path, size in zip(paths, self.map(self.size, paths)) if size is not None}
        prefix = f"{folder}/" if folder else ""
        return dict(zip([prefix + name for name in listing.names], listing.sizes))

    def sizes(self, folder: str) -> dict[str, int]:
        listing = self.listing(folder)
        return dict(zip(listing.names, listing.sizes))

    def walk(
        self, folder: str, *, if_any: bool = False, listing: Callable[[str], Listing] | None = None
    ) -> dict[str, Entry]:
        """Every file below `folder`, by its path relative to it.

        `if_any` skips what cannot be listed. `listing` is another way to list one folder.
        """
        list_folder = listing or (self.listing_if_any if if_any else self.listing)

        def list_below(prefix: str) -> Listing:
            return list_folder(self.below(folder, prefix.rstrip("/"))) or NO_FOLDER

        files, prefixes = {}, [""]
        while prefixes:
            level, prefixes = zip(prefixes, self.map(list_below, prefixes)), []
            for prefix, found in level:
                for name, size, mtime in zip(*found):
                    if size == FOLDER:
                        prefixes.append(f"{prefix}{name}/")
                    else:
                        files[prefix + name] = Entry(size, mtime)
        return files

    @staticmethod
    def below(folder: str, path: str) -> str:
        if urls.is_absolute(folder):
            return urls.join(folder, path)
        return posixpath.join(folder, path).rstrip("/")

    def read(self, path: str) -> bytes | None:
        """A small file, or None. One whose writer died is empty: SRM refuses to read it for hours."""
        backend = self.backend(path)

        def attempt(url: str) -> bytes:
            try:
                return backend.read(url)
            except StorageError as error:
                if error.fault is Fault.OFFLINE:
                    self._recall(url)
                    return backend.read(url)
                if error.fault is not Fault.TRANSIENT:
                    raise
                listing = backend.listdir(self.url(posixpath.dirname(path)))
                if (posixpath.basename(path), 0) not in zip(listing.names, listing.sizes):
                    raise
                return b""

        return self._ask(attempt, path)

    def _recall(self, url: str) -> None:
        """Wait for a small file that has gone to tape, for as long as one call may take."""
        backend, started = self.backend(url), self.clock.now()
        token, [state] = backend.recall([url])
        while state is Recall.WAITING and (waited := self.clock.now() - started) < self.settings.timeout:
            self.clock.sleep(0.2 + waited / 10)
            [state] = backend.poll([url], token)
        if state is not Recall.ONLINE:
            detail = (
                "its recall has begun, so try again later" if state is Recall.WAITING else "its recall failed"
            )
            raise StorageError(Fault.OFFLINE, "read", url, detail, RECORDS_ON_TAPE)

    def create(self, path: str, put: Callable[[str], None]) -> None:
        """One try at `put(url)`, making the parent folder if that is what is missing.

        A storage that has gone is never made anew: that would hide the results under a mount point.
        """
        try:
            put(self.url(path))
        except StorageError as error:
            backend, parent = self.backend(path), self.url(posixpath.dirname(path))
            if error.fault is Fault.TRANSIENT and _unless_absent(backend.stat, parent) is None:
                # Some GridFTP clients report a missing folder so. The name may be taken all the same.
                self._refuse_if_gone()
                backend.makedirs(parent)
            if error.fault is not Fault.ABSENT:
                raise
            self._refuse_if_gone()
            backend.makedirs(parent)
            put(self.url(path))

    def write(self, name: Callable[[], str], data: bytes) -> str:
        """Write a small file under a new `name()` for each try, and return the path that took it."""

        def attempt() -> str:
            path = name()
            self.create(path, lambda url: self.backend(path).write(url, data))
            if (size := self.size(path, expected=True)) != len(data):
                raise StorageError(
                    Fault.CORRUPT, "write", self.url(path), f"{size} of {len(data)} bytes arrived"
                )
            return path

        return self.retrying(attempt)

    def move(self, path: str, to: Callable[[], str]) -> bool:
        """Rename until `path` is gone. False leaves open whose rename it was, and so what `to()` holds."""
        backend, url = self.backend(path), self.url(path)

        def attempt() -> bool:
            try:
                backend.rename(url, self.url(to()))
            except StorageError as error:
                # Each protocol has its own code for a missing source, and a reply can be lost.
                if _unless_absent(backend.stat, url) is None:
                    return False
                if error.fault is Fault.ABSENT:
                    raise StorageError(Fault.TRANSIENT, "rename", url, error.detail) from error
                raise
            return True

        return self.retrying(attempt)

    def remove(self, path: str) -> None:
        """Delete a file, if it is there. Users' files come here only through `manifest/delete_guard.py`."""
        folder, leaf = posixpath.split(path)
        self.seen.forget(self.url(folder), leaf)
        self._ask(self.backend(path).remove, path)

    def _ask(self, operation: Callable[[str], T], path: str) -> T | None:
        url = self.url(path)
        return self.retrying(lambda: _unless_absent(operation, url))


def in_manifest(path: str) -> bool:
    return path.partition("/")[0] == MANIFEST


def _unless_absent(operation: Callable[[str], T], url: str) -> T | None:
    try:
        return operation(url)
    except StorageError as error:
        if error.fault is Fault.ABSENT:
            return None
        raise


@contextmanager
def connect(root: str, settings: Transfer, manifest: str = "") -> Iterator[Store]:
    """A store for normalised addresses. Leaving the block ends its calls, waits and processes."""
    streams = threading.Semaphore(settings.streams)
    store = Store(root, settings, backends_for(settings), streams, manifest=manifest)
    try:
        store.backends.trust(root, manifest or root)
        store.backend(MANIFEST)  # lets its client warm up while the caller prepares its questions
        yield store
    finally:
        store.clock.stop()
        store.backends.close()
