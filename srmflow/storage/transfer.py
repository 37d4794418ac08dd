"""Copies that are verified by size and checksum, with a query of their own."""

from __future__ import annotations

import tempfile
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Callable, NamedTuple

from srmflow.storage.faults import NOT_ALLOWED, PERHAPS_DOWN, Fault, StorageError, ignoring
from srmflow.storage.folder import adler32
from srmflow.storage.retry import Patience
from srmflow.storage.store import Store

_IN_MEMORY = 1 << 18


class Content(NamedTuple):
    size: int
    adler32: str

    @classmethod
    def of(cls, path: Path) -> Content:
        return cls(path.stat().st_size, adler32(path))

    def __str__(self) -> str:
        return f"{self.size} bytes with Adler-32 {self.adler32}"


def server_checksum(store: Store, path: str, *, insist: bool = False) -> str | None:
    """The server's Adler-32. None if it offers none or, unless the caller insists, denies the question."""
    with ignoring(Fault.UNSUPPORTED) if insist else ignoring(*NOT_ALLOWED):
        return store.retrying(lambda: store.backend(path).checksum(store.url(path)))
    return None


def measure(local: Path) -> tuple[Content, str]:
    """A local file's size and Adler-32, and its CRC-32. Adler-32 alone cannot tell 121 from 202."""
    with local.open("rb", buffering=0) as file:
        return _sums(iter(lambda: file.read(_IN_MEMORY), b""))


def _sums(blocks: Iterable[bytes]) -> tuple[Content, str]:
    size, adler32, crc32 = 0, 1, 0
    for block in blocks:
        size, adler32, crc32 = size + len(block), zlib.adler32(block, adler32), zlib.crc32(block, crc32)
    return Content(size, f"{adler32:08x}"), f"{crc32:08x}"


def measure_stored(store: Store, path: str, size: int) -> tuple[Content, str]:
    """`measure`, of the bytes that the storage really delivers."""
    if size <= _IN_MEMORY:  # as a record is read: it takes no stream, and no disk
        return _sums([store.retrying(lambda: store.backend(path).read(store.url(path)))])
    with tempfile.TemporaryDirectory(prefix="srmflow-") as folder:
        local = Path(folder, "copy")
        store.retrying(lambda: _copy_down(store, path, local, size))
        return measure(local)


def read_checksum(store: Store, path: str, size: int) -> str:
    return measure_stored(store, path, size)[0].adler32


def checksum(store: Store, path: str, size: int) -> str:
    return server_checksum(store, path) or read_checksum(store, path, size)


def upload(store: Store, local: Path, content: Content, name: Callable[[], str]) -> tuple[str, bool]:
    """Upload under a new `name()` for each try. Returns the path, and whether its checksum was compared."""

    def attempt() -> tuple[str, bool]:
        path = name()
        try:
            with store.streams:
                store.create(path, lambda url: store.backend(path).upload(local, url))
            return path, _verify(store, path, content)
        except StorageError as error:
            discard(store, path)
            if error.fault is Fault.ABSENT:
                raise StorageError(Fault.CORRUPT, "upload", store.url(path), "it vanished") from error
            raise

    return store.retrying(attempt)


def discard(store: Store, path: str) -> None:
    """Remove an upload of our own, if that is quick and allowed. Otherwise `clean` will."""
    with suppress(StorageError):
        store.waiting(Patience(0)).remove(path)


def _verify(store: Store, path: str, content: Content) -> bool:
    size = store.size(path, expected=True)
    if size != content.size:
        raise StorageError(
            Fault.CORRUPT, "upload", store.url(path), f"{size or 0} of {content.size} bytes arrived"
        )
    found = server_checksum(store, path)
    if found is None and store.settings.verify == "size":
        return False
    _compare("upload", store.url(path), Content(size, found or read_checksum(store, path, size)), content)
    return True


def download(
    store: Store,
    path: str,
    local: Path,
    size: int,
    expected: str | None = None,
    *,
    await_server: bool = False,
) -> Content:
    """Copy to `local`, which appears whole or not at all. `expected` defaults to the server's checksum.

    With `await_server`, a file that is offline and not known to be on tape counts as a transient fault.
    """
    partial = local.with_name(f".{local.name[:200]}.srmflow-partial")

    def attempt() -> Content:
        try:
            _copy_down(store, path, partial, size)
        except StorageError as error:
            if not (await_server and error.detail == PERHAPS_DOWN):
                raise
            detail = "the file is offline: its disk server is down, or it is only on tape"
            raise StorageError(Fault.TRANSIENT, "download", error.url, detail) from None
        found, known = Content.of(partial), expected or server_checksum(store, path)
        _compare("download", store.url(path), found, Content(size, known or found.adler32))
        return found

    try:
        local.parent.mkdir(parents=True, exist_ok=True)
        content = store.retrying(attempt)
        partial.replace(local)
    except OSError as error:
        raise StorageError(Fault.LOCAL_DISK, "write", str(local), error.strerror or "") from error
    finally:
        with suppress(OSError):
            partial.unlink()
    return content


def _copy_down(store: Store, path: str, local: Path, size: int) -> None:
    local.unlink(missing_ok=True)
    with store.streams:
        store.backend(path).download(store.url(path), local, size)


def _compare(operation: str, url: str, found: Content, expected: Content) -> None:
    if found != expected:
        raise StorageError(Fault.CORRUPT, operation, url, f"found {found}, expected {expected}")
