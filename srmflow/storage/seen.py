"""Remembers the manifest's entries, so that a listing which shows fewer is known to have failed.

An entry stays until `clean --all`. A busy server, or a disk that is not mounted, shows less without an error.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from hashlib import blake2s
from pathlib import Path

from srmflow.storage.atomic_write import atomic_write


class SeenEntries:
    """The names that each folder has shown, by its address. Any thread may use it."""

    def __init__(self) -> None:
        self.ledgers: set[str] = set()
        """The addresses at which there has been a ledger. Such a storage is never new again."""
        self.kept_in: Path | None = None
        """Where the names outlast this process: a file for each folder."""
        self._names: dict[str, frozenset[str]] = {}
        self._latest: dict[str, Sequence[str]] = {}
        self._changed: set[str] = set()
        self._lock = threading.Lock()

    def names(self, folder: str) -> frozenset[str]:
        with self._lock:
            if folder not in self._names:
                self._names[folder] = self._load(folder)
            return self._names[folder]

    def latest(self, folder: str) -> Sequence[str]:
        """All the names in the folder's latest listing that did not fail."""
        return self._latest.get(folder, ())

    def set_latest(self, folder: str, names: Sequence[str]) -> None:
        self._latest[folder] = names

    def add(self, folder: str, names: Iterable[str]) -> None:
        """Only a folder whose `names` were asked for is remembered."""
        with self._lock:
            if folder in self._names:
                self._set(folder, self._names[folder].union(names))

    def forget(self, folder: str, name: str) -> None:
        """For an entry that is removed on purpose."""
        with self._lock:
            if folder in self._names:
                self._set(folder, self._names[folder] - {name})

    @property
    def is_unsaved(self) -> bool:
        return bool(self.kept_in and self._changed)

    def save(self) -> None:
        with self._lock:
            while self.kept_in and self._changed:
                file = _file(self.kept_in, folder := self._changed.pop())
                if not self._names[folder]:
                    file.unlink(missing_ok=True)
                    continue
                self.kept_in.mkdir(exist_ok=True)
                atomic_write(file, "/".join(self._names[folder]))

    @property
    def remedy(self) -> str:
        wait = "Check that the storage is up or mounted, then try again."
        if self.kept_in is None:
            return wait
        return f"{wait} If it was emptied on purpose, delete {self.kept_in} to start afresh."

    def _set(self, folder: str, names: frozenset[str]) -> None:
        if len(names) != len(self._names[folder]):
            self._names[folder] = names
            self._changed.add(folder)

    def _load(self, folder: str) -> frozenset[str]:
        with suppress(OSError):
            if self.kept_in and (text := _file(self.kept_in, folder).read_bytes()):
                return frozenset(os.fsdecode(text).split("/"))
        return frozenset()


def _file(kept_in: Path, folder: str) -> Path:
    return kept_in / blake2s(os.fsencode(folder), digest_size=12).hexdigest()
