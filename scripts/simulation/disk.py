"""The files of the simulated storage, and a backend that sees them as they are at one instant."""

import zlib
from collections.abc import Callable
from pathlib import Path

from srmflow.storage.backend import FOLDER, Entry, Listing
from srmflow.storage.faults import Fault, StorageError

ROOT = "srm://se.example.org/store"


class Disk:
    def __init__(self, files: dict[str, bytes]) -> None:
        self.files = dict(files)
        self.hidden: set[str] = set()
        """There, but not yet shown to anybody."""

    def read(self, url: str) -> bytes:
        if url not in self.files or url in self.hidden:
            raise StorageError(Fault.ABSENT, "find", url)
        return self.files[url]

    def size_of(self, data: bytes) -> int:
        return len(data)

    def find(self, url: str) -> Entry | None:
        is_shown = url in self.files and url not in self.hidden
        return Entry(self.size_of(self.files[url]), 0) if is_shown else None

    def stat(self, url: str) -> Entry:
        return Entry(self.size_of(self.read(url)), 0)

    def checksum(self, url: str) -> str:
        return f"{zlib.adler32(self.read(url)):08x}"

    def download(self, url: str, local: Path, size: int) -> None:
        local.write_bytes(self.read(url))

    def listdir(self, url: str) -> Listing:
        prefix, sizes = f"{url}/", {}
        for path, data in self.files.items():
            if path.startswith(prefix) and path not in self.hidden:
                name, below, _ = path[len(prefix) :].partition("/")
                sizes[name] = FOLDER if below else self.size_of(data)
        if not sizes:
            raise StorageError(Fault.ABSENT, "list", url)
        return Listing(list(sizes), list(sizes.values()), [0] * len(sizes))


Watcher = Callable[[str, str, bytes | None], None]
"""Told of each change: the operation, the URL, and the content that it destroyed there."""


def url_of(path: str) -> str:
    return f"{ROOT}/{path}"
