"""Makes a folder with its parents over WebDAV, where MKCOL makes one at a time."""

from __future__ import annotations

from typing import Callable

from srmflow.storage.backend import FOLDER, Backend
from srmflow.storage.faults import Fault, StorageError, ignoring


def make_folders(backend: Backend, url: str, mkcol: Callable[[str], object]) -> None:
    """Make the folder. Servers disagree on the status for one that exists, so a refusal gets a stat."""
    url = url.rstrip("/")

    def make() -> None:
        try:
            mkcol(f"{url}/")  # some servers insist on the slash
        except StorageError as error:
            if error.fault is not Fault.ABSENT and _is_folder(backend, url):
                return
            if error.fault is not Fault.PERMISSION:
                raise
            mkcol(f"{url}/")  # Apache forbids the loser of a race, and a stat may not show folders

    try:
        make()
    except StorageError as error:
        if error.fault is not Fault.ABSENT or url.count("/") <= 3:
            raise
        make_folders(backend, url.rpartition("/")[0], mkcol)
        with ignoring(Fault.ABSENT):
            return make()
        raise StorageError(Fault.TRANSIENT, "create", url, error.detail) from None


def _is_folder(backend: Backend, url: str) -> bool:
    try:
        return backend.stat(url).size == FOLDER
    except StorageError:
        return False
