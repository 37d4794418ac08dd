"""An object store: a write is whole or nothing, a rename is a copy and a delete, and files have ETags."""

import hashlib
from pathlib import Path

from simulation.disk import Disk
from simulation.site import MANIFEST, OUTAGE, Site
from srmflow.storage.backend import ObjectSize
from srmflow.storage.faults import Fault, StorageError
from srmflow.storage.s3.digests import Digests

ROOT = "s3://objects.example.org/store"
_CHANGE_FAULTS = ("refused", "lost reply", "late effect")
_WRITE_FAULTS = (*_CHANGE_FAULTS, "flipped", "outage")


def _etag(data: bytes) -> str:
    return hashlib.md5(data).hexdigest()


class ObjectDisk(Disk):
    def size_of(self, data: bytes) -> int:
        return ObjectSize(len(data), _etag(data))


class ObjectSite(Site):
    def put(self, local: Path, url: str, sums: Digests) -> str:
        return sums.etag if self._send(url, local.read_bytes()) else ""

    def write(self, url: str, data: bytes) -> None:
        self._send(url, data)

    def rename(self, url: str, to: str) -> None:
        """No server that was tried heeds a condition on either half."""
        files = self._disk.files

        def copy() -> None:
            files[to] = self._disk.read(url)
            self._watcher("copy", to, None)

        def delete() -> None:
            if url in files:
                self._watcher("set aside", url, files.pop(url))

        self._carry_out(self._begin("copy", f"{url} to {to}", _CHANGE_FAULTS, changes=True), url, copy)
        self._carry_out(self._begin("delete", url, _CHANGE_FAULTS, changes=True), url, delete)

    def _send(self, url: str, data: bytes) -> bool:
        """Returns whether the bytes arrived as they were sent."""
        fault, files = self._begin("put", url, _WRITE_FAULTS, changes=True), self._disk.files
        if fault == "outage" and not self.outage_ends:
            self.outage_ends = self._scheduler.now + OUTAGE
        if self._scheduler.now < self.outage_ends:
            self._scheduler.current.faults += 1
            raise StorageError(Fault.TRANSIENT, "put", url)
        if fault == "flipped" and self._habits.conditions:
            raise StorageError(Fault.CORRUPT, "put", url)
        self._scheduler.current.created.add(url)

        def land() -> None:
            if (replaced := files.get(url)) is not None and self._habits.conditions:
                raise StorageError(Fault.EXISTS, "put", url)
            files[url] = data[:-2] + b"~" + data[-1:] if fault == "flipped" else data
            self._watcher("write" if url.startswith(MANIFEST) else "put", url, replaced)

        self._carry_out(fault, url, land)
        return fault != "flipped"
