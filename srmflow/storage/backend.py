"""What a backend provides: single tries at single operations, safe to call from several threads."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from enum import Enum
from pathlib import Path
from typing import NamedTuple, Protocol

from srmflow.storage.faults import Fault, StorageError

FOLDER = -1
"""The size that stands for a folder."""
CHECKSUM_TIMEOUTS = 10
"""A checksum may take so many times `timeout`, since the server may have to read the whole file."""
LISTING_TIMEOUTS = 10
"""A listing may take so many times `timeout`, for as long as entries keep coming."""
RECALL_SECONDS = 2 * 86400
"""How long a recall may wait, and how long its files then stay on disk."""
LONGEST_READ = 1 << 28
"""The most bytes that `read` takes from a server."""
_BYTES_PER_SECOND = 1e6


class ObjectSize(int):
    """A size as an object store tells it: together with the ETag, which changes whenever the bytes do.

    So the ETag reaches the done rule through all the code that only passes sizes on.
    """

    etag: str

    def __new__(cls, size: int, etag: str = "") -> ObjectSize:
        made = super().__new__(cls, size)
        made.etag = etag
        return made


def etag_of(size: int | None) -> str:
    return size.etag if isinstance(size, ObjectSize) else ""


class UnfinishedUpload(NamedTuple):
    """An upload in parts to an object store. It shows in no listing, and takes space until it is aborted."""

    url: str
    id: str
    began: int


class Entry(NamedTuple):
    size: int
    mtime: int


class Listing(NamedTuple):
    """A folder's entries without `.` and `..`, as columns, because there may be a million."""

    names: Sequence[str]
    sizes: Sequence[int]
    mtimes: Sequence[int]

    @classmethod
    def of(cls, rows: Iterable[tuple[str, int, int]]) -> Listing:
        return cls(*(list(zip(*rows)) or [(), (), ()]))


class Recall(Enum):
    ONLINE = "online"
    WAITING = "waiting"
    FAILED = "failed"


def copy_seconds(timeout: float, size: int) -> float:
    return timeout + max(size, 0) / _BYTES_PER_SECOND


def adler32_in(text: str) -> str:
    """A server's spelling of the checksum as ours. Nothing if it is none."""
    return f"{int(text, 16):08x}" if re.fullmatch(r"[0-9A-Fa-f]{1,8}", text) else ""


class Backend(Protocol):
    """Every method raises `StorageError`, and on a grid URL returns or raises within a deadline."""

    def stat(self, url: str) -> Entry: ...

    def listdir(self, url: str) -> Listing:
        """A folder's entries. PARTIAL if there is a sign that the server shows only some."""

    def checksum(self, url: str) -> str:
        """The server's Adler-32, as eight lower-case hex digits. UNSUPPORTED if it offers none."""

    def read(self, url: str) -> bytes:
        """The content of a small file."""

    def write(self, url: str, data: bytes) -> None:
        """Create a small file. A missing parent folder may give ABSENT.

        The name must be new: not every WebDAV server refuses to replace a file.
        """

    def upload(self, local: Path, url: str) -> None:
        """Like `write`, from a local file."""

    def download(self, url: str, local: Path, size: int) -> None:
        """Copy to a local name that does not exist yet. `size` sets the deadline, and more is CORRUPT."""

    def rename(self, url: str, to: str) -> None:
        """Rename a file. Onto a name that exists, some servers replace it and others give EXISTS."""

    def remove(self, url: str) -> None:
        """Delete a file, and never a folder."""

    def remove_folder(self, url: str) -> None:
        """Delete an empty folder of our own. WebDAV would take all that is in another."""

    def makedirs(self, url: str) -> None:
        """Create a folder and its parents, unless it exists."""

    def copy(self, source: str, url: str, size: int) -> None:
        """Like `upload`, but the servers move the bytes. UNSUPPORTED if they fail to, for any reason."""
        raise StorageError(Fault.UNSUPPORTED, "copy to", url, "this storage fetches nothing by itself")

    # Each call about tape takes URLs of one server.

    def offline(self, urls: Sequence[str], copies: bool = False) -> list[str]:
        """Those that are only on tape, or with `copies` on tape at all. Starts no recall."""
        return []

    def recall(self, urls: Sequence[str]) -> tuple[str, list[Recall]]:
        """Ask for files to be brought to disk. Returns a token for `poll`, and their states."""
        return "", self.poll(urls, "")

    def poll(self, urls: Sequence[str], token: str) -> list[Recall]:
        """The states of some files of a recall. They are FAILED if the server has forgotten the request."""
        cold = set(self.offline(urls))
        return [Recall.WAITING if url in cold else Recall.ONLINE for url in urls]

    def close(self) -> None:
        """End all calls in progress, and any process that the backend started."""
        return
