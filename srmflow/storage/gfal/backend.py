"""The backend over gfal2: the only one for srm and gsiftp URLs, and a choice for root."""

from __future__ import annotations

import errno
import re
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from srmflow.storage.backend import RECALL_SECONDS, Listing, Recall
from srmflow.storage.child.backend import ChildBackend
from srmflow.storage.classify import Trouble, explained
from srmflow.storage.faults import Fault, StorageError
from srmflow.storage.gfal.classify import classify
from srmflow.storage.settings import Transfer
from srmflow.storage.urls import scheme_of, server_of

_UNREACHABLE = (errno.ECOMM, errno.ETIMEDOUT, errno.ECONNREFUSED, errno.EHOSTDOWN, errno.EHOSTUNREACH)
_REASON_LOST = "GLOBUS_FTP_CLIENT_IDLE"
"""All that Globus says if a refusal arrives before it is handed the data, as a few in a hundred do."""
_TRIES_FOR_A_REASON = 5


class Gfal2Backend(ChildBackend):
    def __init__(self, settings: Transfer, *, token: bool = True) -> None:
        super().__init__("gfal", settings, token=token)
        self._listing_servers: set[str] = set()

    def classify(self, operation: str, url: str, code: int, message: str) -> Trouble:
        return classify(operation, url, code, message)

    def listdir(self, url: str) -> Listing:
        if scheme_of(url) == "srm" and re.search(r"(?i);|%3B", url):  # gfal2 would list the part before it
            raise StorageError(Fault.UNSUPPORTED, "list", url, "gfal2 cannot list a folder with `;` over SRM")
        try:
            listing = super().listdir(url)
        except StorageError as error:
            if _seems_absent(error) and url.startswith("root"):
                self._refuse_a_redirector(url)
            raise
        self._listing_servers.add(server_of(url))
        return listing

    def _refuse_a_redirector(self, url: str) -> None:
        """Raise PARTIAL for a redirector, whose listings lack even the folders that it finds by name."""
        folder = url.rstrip("/")
        while server_of(url) not in self._listing_servers and folder.count("/") > 3:
            found = False
            try:
                found = bool(self.stat(folder))
                super().listdir(folder)
            except StorageError as error:
                if _seems_absent(error) and found:
                    raise StorageError(Fault.PARTIAL, "list", url, "gfal2 cannot list a cluster") from None
                if error.fault is Fault.ABSENT:
                    folder = folder.rpartition("/")[0]
                    continue
                if error.fault is Fault.TRANSIENT:
                    raise
            self._listing_servers.add(server_of(url))

    def read(self, url: str) -> bytes:
        """Read by a copy, mostly: gfal2's `open` drops errors at close, and needs doors that sites lack."""
        if url.startswith("root"):
            return super().read(url)
        with explained("read", url), tempfile.TemporaryDirectory(prefix="srmflow-") as folder:
            self.download(url, Path(folder, "content"), 0)
            return Path(folder, "content").read_bytes()

    def upload(self, local: Path, url: str) -> None:
        lost: StorageError | None = None
        for tries_left in reversed(range(_TRIES_FOR_A_REASON)):
            try:
                super().upload(local, url)
                return
            except StorageError as error:
                if lost and error.fault is Fault.EXISTS:  # perhaps what the earlier try left
                    raise lost from None
                if not (tries_left and scheme_of(url) == "gsiftp" and _REASON_LOST in error.detail):
                    raise
                lost = error

    def rename(self, url: str, to: str) -> None:
        try:
            super().rename(url, to)
        except StorageError as error:
            if scheme_of(url) == "gsiftp" and error.fault is Fault.TRANSIENT and "responded" in error.detail:
                self.stat(url)  # GridFTP calls a missing source "invalid command arguments"
            raise

    def offline(self, urls: Sequence[str], copies: bool = False) -> list[str]:
        return super().offline(urls, copies) if _may_have_tape(urls[0]) else []

    def recall(self, urls: Sequence[str]) -> tuple[str, list[Recall]]:
        if not _may_have_tape(urls[0]):
            return super().recall(urls)
        token, errors = self.call("recall", urls[0], [urls, RECALL_SECONDS])
        # The first reply does not tell a file that is queued from one that is on disk.
        states = {
            url: self._state("recall", url, *error) if error else Recall.WAITING
            for url, error in zip(urls, errors)
        }
        if waiting := [url for url in urls if states[url] is Recall.WAITING]:
            with suppress(StorageError):  # the request stands, so its token must reach the caller
                states.update(zip(waiting, self.poll(waiting, token)))
        return token, [states[url] for url in urls]

    def poll(self, urls: Sequence[str], token: str) -> list[Recall]:
        if not token or urls[0].startswith("root"):  # an XRootD door may take a request, and not tell of it
            return super().poll(urls, token)
        errors = self.call("poll", urls[0], [urls, token])
        return [self._state("poll", url, *one) if one else Recall.ONLINE for url, one in zip(urls, errors)]

    def _state(self, operation: str, url: str, code: int, message: str) -> Recall:
        """One file's state in a recall. A failure of the whole request, which gfal2 repeats, is raised."""
        if code == errno.EAGAIN:
            return Recall.WAITING
        error = self.error(operation, url, code, message)
        if code in _UNREACHABLE or error.fault in (Fault.CREDENTIAL, Fault.CLIENT):
            raise error
        return Recall.FAILED


def _seems_absent(error: StorageError) -> bool:
    """Whether an error says so, if only in words, as that of a listing does once its folder was found."""
    return error.fault is Fault.ABSENT or "no such file or directory" in error.detail


def _may_have_tape(url: str) -> bool:
    return scheme_of(url) not in ("file", "gsiftp")
