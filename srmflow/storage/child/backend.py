"""What the backends over a child share. Each has a `calls.py`, whose `Client` has a method for each call."""

from __future__ import annotations

import os
import tempfile
from abc import abstractmethod
from array import array
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import compress
from pathlib import Path
from typing import Any

from srmflow.storage import revocation
from srmflow.storage.backend import (
    CHECKSUM_TIMEOUTS,
    LONGEST_READ,
    Backend,
    Entry,
    Listing,
    adler32_in,
    copy_seconds,
)
from srmflow.storage.child.process import Reply
from srmflow.storage.child.supervisor import Supervisor
from srmflow.storage.classify import Trouble, explained, failure
from srmflow.storage.faults import PERHAPS_DOWN, Fault, StorageError, ignoring
from srmflow.storage.parallel import parallel_map
from srmflow.storage.settings import Transfer
from srmflow.storage.urls import server_of

_VERBS = {
    "data_servers": "list",
    "listdir": "list",
    "is_backed_up": "locate",
    "makedirs": "create",
    "on_tape": "locate",
    "poll": "poll the recall of",
    "remove_folder": "remove",
    "third_party_copy": "copy to",
}
_CERTIFICATE_SECONDS = 10
_BOOKKEEPING = (".sys.v#.", ".sys.a#.")
"""Old versions and uploads in progress, which EOS lists over root://."""


class ChildBackend(Backend):
    def __init__(self, package: str, settings: Transfer, *, token: bool = True) -> None:
        """Starts the child in the background. If that fails, each call reports it."""
        self._settings = settings
        self._supervisor = Supervisor(package, settings, token=token)
        self._unrevoked: set[str] = set()

    @abstractmethod
    def classify(self, operation: str, url: str, code: int, message: str) -> Trouble: ...

    def call(
        self,
        operation: str,
        url: str,
        arguments: Sequence[Any] = (),
        *,
        seconds: float | None = None,
        on_part: Callable[[Reply], None] | None = None,
        watch: Callable[[], None] | None = None,
    ) -> Any:
        """Run a method of the child's `Client`. Its arguments are `[url]` unless given."""
        with explained(_VERBS.get(operation, operation), url), self._supervisor.session() as session:
            self._refuse_if_revoked(url)
            seconds = seconds or self._settings.timeout
            reply = session.call(operation, arguments or [url], seconds, on_part=on_part, watch=watch)
        if reply.kind == "error":
            raise self.error(operation, url, *reply.value)
        return reply.value

    def error(self, operation: str, url: str, code: int, message: str) -> StorageError:
        return failure(_VERBS.get(operation, operation), url, self.classify(operation, url, code, message))

    def stat(self, url: str) -> Entry:
        return Entry(*self.call("stat", url))

    def listdir(self, url: str) -> Listing:
        names: list[str] = []
        sizes, mtimes = array("q"), array("q")

        def add(part: Reply) -> None:
            column = part.value * sizes.itemsize
            sizes.frombytes(part.data[:column])
            mtimes.frombytes(part.data[column : 2 * column])
            names.extend(part.data[2 * column :].decode().split("\0"))

        self.call("listdir", url, on_part=add)
        if ".sys." not in "".join(names):  # the usual case, and quick for a million names
            return Listing(names, sizes, mtimes)
        return Listing.of(row for row in zip(names, sizes, mtimes) if not row[0].startswith(_BOOKKEEPING))

    def checksum(self, url: str) -> str:
        text = self.call("checksum", url, seconds=self._settings.timeout * CHECKSUM_TIMEOUTS)
        if not (value := adler32_in(text.strip())):
            raise StorageError(Fault.UNSUPPORTED, "checksum", url, "the server gave no Adler-32")
        return value

    def read(self, url: str) -> bytes:
        parts: list[Reply] = []
        if not self.call("read", url, on_part=parts.append):
            raise self._offline_error(url)
        return b"".join(part.data for part in parts)

    def write(self, url: str, data: bytes) -> None:
        with explained("write", url), tempfile.TemporaryDirectory(prefix="srmflow-") as folder:
            Path(folder, "content").write_bytes(data)
            self.upload(Path(folder, "content"), url)

    def upload(self, local: Path, url: str) -> None:
        with explained("upload", url), local.open("rb") as file:
            seconds = copy_seconds(self._settings.timeout, os.fstat(file.fileno()).st_size)
        self.call("upload", url, [str(local.absolute()), url], seconds=seconds)

    def download(self, url: str, local: Path, size: int) -> None:
        """Download under a name of its own first, since the bindings delete their destination on errors."""
        partial = local.absolute().with_name(f".srmflow-{os.urandom(8).hex()}.part")

        def cut_off_if_too_long() -> None:
            with suppress(OSError):
                if partial.stat().st_size > (most := size or LONGEST_READ):
                    raise Trouble(Fault.CORRUPT, f"the answer is longer than {most:,} bytes")

        with explained("download", url):
            if os.path.lexists(local):
                raise StorageError(Fault.LOCAL_DISK, "download", url, f"{local} exists")
            partial.touch()  # an unusable local folder must not look like a fault of the storage
            partial.unlink()
            try:
                seconds = copy_seconds(self._settings.timeout, size)
                if not self.call(
                    "download", url, [url, str(partial)], seconds=seconds, watch=cut_off_if_too_long
                ):
                    raise self._offline_error(url)
                partial.rename(local)
            finally:
                partial.unlink(missing_ok=True)

    def copy(self, source: str, url: str, size: int) -> None:
        try:
            self.call(
                "third_party_copy", url, [source, url], seconds=copy_seconds(self._settings.timeout, size)
            )
        except StorageError as error:
            if error.fault is Fault.CLIENT:
                raise
            raise StorageError(Fault.UNSUPPORTED, "copy to", url, error.detail) from None

    def rename(self, url: str, to: str) -> None:
        self.call("rename", url, [url, to])

    def remove(self, url: str) -> None:
        self.call("remove", url)

    def remove_folder(self, url: str) -> None:
        self.call("remove_folder", url)

    def makedirs(self, url: str) -> None:
        self.call("makedirs", url)

    def offline(self, urls: Sequence[str], copies: bool = False) -> list[str]:
        def on_tape(url: str) -> bool:
            with ignoring(Fault.ABSENT):
                return bool(self.call("on_tape", url, [url, copies]))
            return False

        return list(compress(urls, parallel_map(on_tape, urls, self._settings.connections)))

    def close(self) -> None:
        """Later calls fail as TRANSIENT."""
        self._supervisor.close()

    def _offline_error(self, url: str) -> StorageError:
        is_on_tape = not url.startswith("root") or self.call("is_backed_up", url)
        return StorageError(Fault.OFFLINE, "download", url, "" if is_on_tape else PERHAPS_DOWN)

    def _refuse_if_revoked(self, url: str) -> None:
        """Check each server's certificate once. SRM and GridFTP read the revocation lists themselves."""
        if not url.startswith("root") or server_of(url) in self._unrevoked:
            return
        if revocation.has_lists():
            from srmflow.storage.child.certificates import check_server  # TLS is slow to import

            if not check_server(url, min(self._settings.timeout, _CERTIFICATE_SECONDS)):
                return
        self._unrevoked.add(server_of(url))
