"""A backend for a folder of this machine, or of a file system that it mounts."""

from __future__ import annotations

import errno
import os
import shutil
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from srmflow.storage.backend import FOLDER, Backend, Entry, Listing
from srmflow.storage.faults import Fault, StorageError

_BLOCK = 1 << 20
_FAULTS = {
    errno.ENOENT: Fault.ABSENT,
    errno.EEXIST: Fault.EXISTS,
    errno.ENOTDIR: Fault.EXISTS,
    errno.EISDIR: Fault.EXISTS,
    errno.EACCES: Fault.PERMISSION,
    errno.EPERM: Fault.PERMISSION,
    errno.EROFS: Fault.PERMISSION,
    errno.ENOSPC: Fault.QUOTA,
    errno.EDQUOT: Fault.QUOTA,
    errno.ENAMETOOLONG: Fault.UNSUPPORTED,
    errno.ELOOP: Fault.EXISTS,
}


def adler32(path: Path | str) -> str:
    value = 1
    with open(path, "rb", buffering=0) as file:
        while block := file.read(_BLOCK):
            value = zlib.adler32(block, value)
    return f"{value:08x}"


class FolderBackend(Backend):
    def stat(self, url: str) -> Entry:
        with _translated("stat", url), _unless_behind_a_dead_link(os.path.dirname(url)):
            return _entry(os.stat(url))

    def listdir(self, url: str) -> Listing:
        names, sizes, mtimes = [], [], []
        with _translated("list", url), _unless_behind_a_dead_link(url), os.scandir(url) as entries:
            for item in entries:
                try:
                    size, mtime = _entry(item.stat())
                except FileNotFoundError:  # renamed since the folder was read
                    continue
                names.append(item.name)
                sizes.append(size)
                mtimes.append(mtime)
        return Listing(names, sizes, mtimes)

    def names(self, url: str) -> list[str]:
        """The names in a folder. Far cheaper than `listdir`, which asks for each entry's size."""
        with _translated("list", url), suppress(FileNotFoundError), _unless_behind_a_dead_link(url):
            return os.listdir(url)
        return []

    def checksum(self, url: str) -> str:
        with _translated("checksum", url):
            return adler32(url)

    def read(self, url: str) -> bytes:
        with _translated("read", url):
            return Path(url).read_bytes()

    def write(self, url: str, data: bytes) -> None:
        with _created(url) as file:
            file.write(data)

    def upload(self, local: Path, url: str) -> None:
        with (
            _translated("read", str(local), Fault.LOCAL_DISK),
            local.open("rb") as source,
            _created(url) as file,
        ):
            shutil.copyfileobj(source, file, _BLOCK)

    def download(self, url: str, local: Path, size: int) -> None:
        with _translated("download", url), open(url, "rb") as source:
            with _translated("create", str(local), Fault.LOCAL_DISK):
                target = local.open("xb")
            try:
                with target:
                    shutil.copyfileobj(source, target, _BLOCK)
            except OSError as error:
                local.unlink()
                if _FAULTS.get(error.errno or 0) is not Fault.QUOTA:
                    raise
                raise StorageError(Fault.LOCAL_DISK, "write", str(local), error.strerror or "") from error

    def rename(self, url: str, to: str) -> None:
        with _translated("rename", url):
            os.rename(url, to)

    def remove(self, url: str) -> None:
        with _translated("remove", url):
            os.unlink(url)

    def remove_folder(self, url: str) -> None:
        with _translated("remove", url):
            os.rmdir(url)

    def makedirs(self, url: str) -> None:
        with _translated("create the folder", url), suppress(FileExistsError):
            os.makedirs(url)


def _entry(status: os.stat_result) -> Entry:
    return Entry(FOLDER if stat.S_ISDIR(status.st_mode) else status.st_size, int(status.st_mtime))


@contextmanager
def _created(url: str) -> Iterator[BinaryIO]:
    with _translated("write", url), open(url, "xb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())  # a network file system reports a full quota only here


@contextmanager
def _unless_behind_a_dead_link(folder: str) -> Iterator[None]:
    """What lies behind a link to nothing is unknown, and not absent: its disk may not be mounted."""
    try:
        yield
    except FileNotFoundError:
        while folder and not os.path.lexists(folder):
            folder = os.path.dirname(folder)
        if os.path.islink(folder) and not os.path.exists(folder):
            remedy = "Check that its disk is mounted. If its files are gone for good, remove the link."
            raise StorageError(Fault.TRANSIENT, "follow", folder, "it is a link to nothing", remedy) from None
        raise


@contextmanager
def _translated(operation: str, url: str, fault: Fault | None = None) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        kind = fault or _FAULTS.get(error.errno or 0, Fault.TRANSIENT)
        raise StorageError(kind, operation, url, error.strerror or "") from error
