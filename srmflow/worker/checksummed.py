"""Files of our own on the storage, each with its size and checksum in its name, so that a torn one shows."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from srmflow.storage import transfer
from srmflow.storage.store import Store

_NAME = re.compile(r"(.+)~(\d+)~([0-9a-f]{8})~\w+")


class ChecksummedFile(NamedTuple):
    path: str
    label: str
    content: transfer.Content
    stored_size: int

    def is_whole(self, store: Store) -> bool:
        """Whether the file is whole, as far as the storage can tell. `fetch` compares the bytes."""
        if self.stored_size != self.content.size:
            return False
        return transfer.server_checksum(store, self.path) in (None, self.content.adler32)

    def fetch(self, store: Store, local: Path) -> None:
        transfer.download(store, self.path, local, *self.content)


def send(store: Store, local: Path, folder: str, label: str) -> ChecksummedFile:
    content = transfer.Content.of(local)
    stem = f"{folder}/{label}~{content.size}~{content.adler32}"
    path, _ = transfer.upload(store, local, content, lambda: f"{stem}~{store.clock.token()}")
    return ChecksummedFile(path, label, content, content.size)


def listed(store: Store, folder: str) -> list[ChecksummedFile]:
    return [
        ChecksummedFile(f"{folder}/{name}", found[1], transfer.Content(int(found[2]), found[3]), size)
        for name, size in sorted(store.sizes(folder).items())
        if (found := _NAME.fullmatch(name))
    ]


def digest_of(algorithm: str, files: Iterable[Path]) -> str:
    digest = hashlib.new(algorithm, usedforsecurity=False)
    for path in files:
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
    return digest.hexdigest()
