"""The backend over WebDAV, as RFC 4918 has it, with checksums by RFC 3230."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from srmflow.storage.backend import (
    CHECKSUM_TIMEOUTS,
    FOLDER,
    LISTING_TIMEOUTS,
    LONGEST_READ,
    Entry,
    Listing,
    Recall,
    adler32_in,
    copy_seconds,
)
from srmflow.storage.classify import Trouble, explained
from srmflow.storage.faults import Fault, StorageError, ignoring
from srmflow.storage.http.connection import Deadline, HttpRequest, Silence
from srmflow.storage.http.session import HttpSession, Response, http_url, save_answer, seconds_of_date
from srmflow.storage.settings import Transfer
from srmflow.storage.urls import join, server_of
from srmflow.storage.webdav import propfind, third_party
from srmflow.storage.webdav.clusters import Clusters, View
from srmflow.storage.webdav.folders import make_folders
from srmflow.storage.webdav.spelling import Spelling
from srmflow.storage.webdav.tape import Tape

_WRITTEN = (200, 201, 204)
_OF_A_CHANGE = {409: Fault.ABSENT}
"""The parent folder is missing. To a read, 409 may mean that the file is still being written."""
_NO_PROPFIND = (400, 405, 501)
_DIGEST_SECONDS = 20.0
_BEING_WRITTEN = (409, 423)
_NOT_TAPE = (Fault.ABSENT, Fault.CREDENTIAL, Fault.LOCAL_DISK, Fault.CLIENT, Fault.OFFLINE)


class WebdavBackend:
    def __init__(self, settings: Transfer, *, token: bool = True) -> None:
        self._timeout = settings.timeout
        self._session = HttpSession(token=token)
        self._tape = Tape(self._session, settings.timeout)
        self._clusters = Clusters(self._view, self._ask_without_following)
        self._spelling = Spelling(self)
        self._server_names: dict[str, str] = {}

    def stat(self, url: str) -> Entry:
        with explained("stat", url):
            with self._propfind(url, "0") as response:
                self._server_names[server_of(url)] = response.headers.get("server", "")
                described = response.status == 207
                if described and (entry := propfind.entry(response.chunks)).size != propfind.UNTOLD:
                    return entry
            self._refuse_if_denied(url, response)
            if response.status not in (207, 200, 403, *_NO_PROPFIND):
                raise response.trouble()
            with self._open("HEAD", url) as response:  # a plain web server, or one that lists nothing
                if described and response.status in _BEING_WRITTEN:
                    return Entry(0, entry.mtime)
                response.require(200)
                if (size := response.headers.get("content-length")) is None:
                    fault = Fault.TRANSIENT if described else Fault.UNSUPPORTED
                    raise Trouble(fault, "the server does not tell its size")
                return Entry(
                    propfind.size_of(size), seconds_of_date(response.headers.get("last-modified", ""))
                )

    def listdir(self, url: str) -> Listing:
        with explained("list", url):
            if (listing := self._clusters.listing(http_url(url))) is None:
                raise Trouble(Fault.ABSENT, "HTTP 404")
            listing = self._spelling.decoded(url, listing)
        return self._with_all_sizes(url, listing) if propfind.UNTOLD in listing.sizes else listing

    def server_name(self, url: str) -> str:
        """What the server of a path that exists calls its software."""
        if server_of(url) not in self._server_names:
            self.stat(url)
        return self._server_names[server_of(url)]

    def checksum(self, url: str) -> str:
        with explained("checksum", url):
            response = self._digest(url)
            found = re.search(r"(?i)\badler32=([^\s,]*)", response.headers.get("digest", ""))
            if response.status == 403:  # how some say that they offer none, of a file that we may read
                with self._open("GET", url, {"Range": "bytes=0-0"}) as peek:
                    peek.require(200, 206, 416)
            else:
                response.require(200)
            if not (value := adler32_in(found[1]) if found else ""):
                raise Trouble(Fault.UNSUPPORTED, "the server gave no Adler-32")
            return value

    def read(self, url: str) -> bytes:
        with explained("read", url), self._get(url, 0) as response:
            return response.content(LONGEST_READ)

    def write(self, url: str, data: bytes) -> None:
        with explained("write", url):
            self._put(url, io.BytesIO(data), len(data))

    def upload(self, local: Path, url: str) -> None:
        with explained("upload", url), local.open("rb") as file:
            self._put(url, file, os.fstat(file.fileno()).st_size)

    def download(self, url: str, local: Path, size: int) -> None:
        with explained("download", url):
            save_answer(self._get(url, size), local, size)

    def copy(self, source: str, url: str, size: int) -> None:
        with explained("copy to", url):
            third_party.pull(self._session, source, url, self._copy_deadline(size))

    def rename(self, url: str, to: str) -> None:
        headers = {
            "Destination": self._spelling.destination(to).removeprefix(server_of(to)),
            "Overwrite": "F",
        }
        with explained("rename", url):
            with self._open("MOVE", url, headers) as response:
                if response.status in _WRITTEN:
                    return
            self.stat(url)  # there are many statuses for a missing source
            raise response.trouble(_OF_A_CHANGE.get(response.status))

    def remove(self, url: str) -> None:
        if self.stat(url).size == FOLDER:
            raise StorageError(Fault.EXISTS, "remove", url, "it is a folder")
        self._delete(url)

    def remove_folder(self, url: str) -> None:
        self._delete(url.rstrip("/") + "/")

    def makedirs(self, url: str) -> None:
        def mkcol(folder: str) -> None:
            with explained("create", folder), self._open("MKCOL", folder) as response:
                if response.status not in (*_WRITTEN, 405, 501):  # it exists, or no folders are needed here
                    raise response.trouble(_OF_A_CHANGE.get(response.status))

        make_folders(self, url, mkcol)

    def offline(self, urls: Sequence[str], copies: bool = False) -> list[str]:
        with explained("locate", urls[0]):
            return self._tape.offline(urls, copies)

    def recall(self, urls: Sequence[str]) -> tuple[str, list[Recall]]:
        with explained("recall", urls[0]):
            return self._tape.recall(urls), [Recall.WAITING] * len(urls)

    def poll(self, urls: Sequence[str], token: str) -> list[Recall]:
        with explained("poll the recall of", urls[0]):
            return self._tape.poll(urls, token)

    def close(self) -> None:
        self._session.close()

    def _refuse_if_denied(self, url: str, answer: Response) -> None:
        """nginx answers a PROPFIND with 404 where it may not look, and only a HEAD with 403.

        No redirect is followed: one for a folder that has just been made leads to a 403 for its index.
        """
        if answer.status != 404 or not answer.headers.get("server", "").startswith("nginx"):
            return
        request = HttpRequest("HEAD", url.rstrip("/"))
        with self._session.open(request, Deadline(self._timeout), follow=False) as response:
            if response.status == 403:
                raise response.trouble()

    def _with_all_sizes(self, folder: str, listing: Listing) -> Listing:
        """Asks by name for the files that were listed without a size."""
        rows = []
        for name, size, mtime in zip(*listing):
            with ignoring(Fault.ABSENT):
                told = self.stat(join(folder, name)).size if size == propfind.UNTOLD else size
                rows.append((name, told, mtime))
        return Listing.of(rows)

    def _open(
        self, method: str, url: str, headers: Mapping[str, str] = {}
    ) -> AbstractContextManager[Response]:
        return self._session.open(HttpRequest(method, url, headers), Deadline(self._timeout))

    def _digest(self, url: str) -> Response:
        """Ask for the checksum, twice if need be: xrootd now and then computes one and never sends it."""
        request = HttpRequest("HEAD", url, {"Want-Digest": "adler32"})
        deadline = Deadline(self._timeout * CHECKSUM_TIMEOUTS)
        with suppress(Silence), self._session.open(request, deadline.stalling(_DIGEST_SECONDS)) as response:
            return response
        with self._session.open(request, deadline) as response:
            return response

    def _delete(self, url: str) -> None:
        with explained("remove", url), self._open("DELETE", url) as response:
            response.require(200, 202, 204)

    def _propfind(self, url: str, depth: str, *, follow: bool = True) -> AbstractContextManager[Response]:
        headers = {"Depth": depth, "Content-Type": "application/xml; charset=utf-8"}
        deadline = Deadline(self._timeout * (1 if depth == "0" else LISTING_TIMEOUTS), self._timeout)
        request = HttpRequest("PROPFIND", url, headers, io.BytesIO(propfind.QUESTION))
        return self._session.open(request, deadline, follow=follow)

    def _view(self, url: str) -> View:
        with self._propfind(url, "1") as response:
            if response.status in (200, *_NO_PROPFIND):
                raise response.trouble(Fault.UNSUPPORTED)
            self._refuse_if_denied(url, response)
            if response.status == 404:
                return View(None, response.url)
            response.require(207)
            return View(propfind.listing(response.chunks, response.url), response.url)

    def _ask_without_following(self, url: str) -> Response:
        with self._propfind(url, "0", follow=False) as response:
            return response

    @contextmanager
    def _get(self, url: str, size: int) -> Iterator[Response]:
        """The answer to a GET. It raises OFFLINE for a file on tape, for which servers wait or refuse."""

        def refuse_if_on_tape(fault: Fault = Fault.TRANSIENT) -> None:
            if fault not in _NOT_TAPE and self._tape.holds(url):
                raise Trouble(Fault.OFFLINE, "")

        request = HttpRequest("GET", url, on_silence=refuse_if_on_tape)
        started = False
        try:
            with self._session.open(request, self._copy_deadline(size)) as response:
                response.require(200)
                started = True
                yield response
        except Trouble as trouble:
            if not started:
                refuse_if_on_tape(trouble.fault)
            raise

    def _put(self, url: str, body: BinaryIO, size: int) -> None:
        headers = {"If-None-Match": "*", **({"Expect": "100-continue"} if size else {})}
        with self._session.open(
            HttpRequest("PUT", url, headers, body), self._copy_deadline(size)
        ) as response:
            if response.status in _WRITTEN:
                return
        if response.status == 500:
            self.stat(url.rpartition("/")[0])  # some servers say so of a missing folder
        raise response.trouble({**_OF_A_CHANGE, 405: Fault.PERMISSION}.get(response.status))

    def _copy_deadline(self, size: int) -> Deadline:
        """The deadline of a copy, with time for a server that computes a checksum before it answers."""
        return Deadline(copy_seconds(self._timeout, size), self._timeout * CHECKSUM_TIMEOUTS)
