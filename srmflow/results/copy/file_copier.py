"""Brings one file from one storage to another, and verifies it there."""

import posixpath
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from srmflow.manifest import names
from srmflow.manifest.clearing import clear, refuse_folders
from srmflow.manifest.done import Problem
from srmflow.storage import transfer, urls
from srmflow.storage.faults import NOT_ALLOWED, Fault, StorageError
from srmflow.storage.seen import SeenEntries
from srmflow.storage.store import Store
from srmflow.storage.transfer import Content

_KINDS = {Fault.ABSENT: "lost", Fault.CORRUPT: "checksum", Fault.OFFLINE: "tape", Fault.PERMISSION: "denied"}
_BEGUN = f"{names.ROOT}/_begun"
_FAMILIES = ({"root", "roots"}, {"dav", "davs", "http", "https"}, {"srm", "gsiftp"})
"""Servers copy from each other only within one of these."""
_THIRD_PARTY_TRIES = 3
"""If so many fail and none succeeds, the servers are not asked again."""


class FileCopier:
    """Copies files, for many threads. Each that passes through this machine takes its size on the disk."""

    def __init__(self, source: Store, target: Store) -> None:
        self.source = source
        # A copy may be deleted and made anew, so the source's state folder must not remember its entries.
        self.target = replace(
            target, settings=replace(target.settings, verify="checksum"), seen=SeenEntries()
        )
        self.by_servers: list[int] = []
        """The size of each file that was copied so, as in the next."""
        self.streamed: list[int] = []
        self.set_aside: list[str] = []
        self.renames = True
        """False once the target has refused one."""
        self._refusals = 0
        self._room = threading.Semaphore(source.settings.streams)
        self._uploads = cache(self._list_uploads)

    def holds(self, path: str, content: Content) -> bool:
        """Whether the target has these bytes there."""
        if (size := self.target.size(path)) is not None:
            refuse_folders(self.target, {path: size})
        return size == content.size and transfer.checksum(self.target, path, size) == content.adler32

    def upload(self, origin: str, final: str, content: Content) -> str:
        """Returns a hidden path beside `final`. A whole one that an interrupted copy left serves too."""
        for path, size in self._uploads(posixpath.dirname(final)).get(final, ()):
            if size == content.size and self.holds(path, content):
                return path
        return self._send(origin, content, lambda: names.beside(final, "upload", self.target.clock.token()))

    def put(self, origin: str, path: str, content: Content) -> None:
        """Write straight to a name that is ours alone, in place of what an interrupted copy left of it."""
        if self.target.stat(path):
            self.target.remove(path)
        self._send(origin, content, lambda: path)

    def put_openly(self, origin: str, path: str, content: Content) -> None:
        """Like `put`, at a name of the user's. A note that is written first shows whose a part is."""
        folder = f"{_BEGUN}/{names.digest(f'{path} {content}')}"
        if not self.target.sizes(folder):
            if self.target.stat(path):
                raise StorageError(Fault.EXISTS, "copy to", self.target.url(path), "and it cannot be renamed")
            self.target.write(lambda: f"{folder}/begun~{self.target.clock.token()}", b"\n")
        self.put(origin, path, content)

    def problem(self, error: StorageError, origin: str) -> Problem:
        """Raises `error`, unless it concerns only this one file of the source."""
        if error.fault not in _KINDS or error.url != self.source.url(origin):
            raise error
        return Problem(_KINDS[error.fault], error.url, error.detail or error.fault.value)

    def clear(self, path: str) -> None:
        if self.target.stat(path):
            clear(self.target, [path])
            self.set_aside.append(path)

    def try_rename(self, upload: str, final: str) -> bool:
        """Set aside what is in the way, and give an upload its name. False if the target allows neither."""
        try:
            self.clear(final)
            self.target.move(upload, lambda: final)
        except StorageError as error:
            if error.fault not in NOT_ALLOWED:
                raise
            transfer.discard(self.target, upload)
            self.renames = False
            return False
        return True

    def _list_uploads(self, folder: str) -> dict[str, list[tuple[str, int]]]:
        """The uploads that lie in a folder of the target, by their final paths."""
        found: dict[str, list[tuple[str, int]]] = {}
        for name, size, _ in zip(*self.target.listing_if_any(folder) or (), strict=True):
            if (ours := names.debris(path := posixpath.join(folder, name))) and ours.kind == "upload":
                found.setdefault(ours.final, []).append((path, size))
        return found

    def _send(self, origin: str, content: Content, name: Callable[[], str]) -> str:
        if (size := self.source.size(origin)) != content.size:
            fault, detail = (Fault.ABSENT, "") if size is None else (Fault.CORRUPT, f"it has {size} bytes")
            raise StorageError(fault, "copy", self.source.url(origin), detail)
        if self._asks_servers(origin, path := name()) and self._by_servers(origin, path, content):
            self.by_servers.append(content.size)
            return path
        with self._room, tempfile.TemporaryDirectory(prefix="srmflow-copy-") as scratch:
            local = Path(self.source.url(origin))
            if not urls.is_local(self.source.url(origin)):
                transfer.download(self.source, origin, local := Path(scratch, "file"), *content)
            elif (found := Content(content.size, transfer.checksum(self.source, origin, size))) != content:
                raise StorageError(Fault.CORRUPT, "copy", str(local), f"found {found}, expected {content}")
            path, _ = transfer.upload(self.target, local, content, name)
        self.streamed.append(content.size)
        return path

    def _asks_servers(self, origin: str, path: str) -> bool:
        ends = {urls.scheme_of(self.source.url(origin)), urls.scheme_of(self.target.url(path))}
        if not any(ends <= family for family in _FAMILIES):
            return False
        return bool(self.by_servers) or self._refusals < _THIRD_PARTY_TRIES

    def _by_servers(self, origin: str, path: str, content: Content) -> bool:
        """Whether the servers have copied it. If not, a copy through this machine names the true fault."""
        target, backend = self.target, self.target.backend(path)
        with suppress(StorageError):
            with target.streams:
                if not target.stat(folder := posixpath.dirname(path)):
                    backend.makedirs(target.url(folder))
                backend.copy(self.source.url(origin), target.url(path), content.size)
            if target.stat(path, expected=True) and self.holds(path, content):
                return True
        transfer.discard(target, path)
        self._refusals += 1
        return False
