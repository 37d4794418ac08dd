"""The backend over S3. A folder is the common start of some keys, so it exists just while it holds a file."""

from __future__ import annotations

import io
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from srmflow.storage.backend import (
    FOLDER,
    LONGEST_READ,
    Backend,
    Entry,
    Listing,
    Recall,
    UnfinishedUpload,
    adler32_in,
    copy_seconds,
)
from srmflow.storage.classify import Trouble, explained
from srmflow.storage.faults import Fault, StorageError
from srmflow.storage.http.connection import Deadline
from srmflow.storage.http.session import save_answer, seconds_of_date
from srmflow.storage.s3 import answers, digests
from srmflow.storage.s3.answers import Page, Refusal
from srmflow.storage.s3.digests import Digests
from srmflow.storage.s3.session import S3Session, split
from srmflow.storage.s3.uploads import CLAIM, S3Uploads
from srmflow.storage.settings import Transfer
from srmflow.storage.urls import server_of


class S3Backend(Backend):
    def __init__(self, settings: Transfer) -> None:
        self._timeout = settings.timeout
        self._session = S3Session(settings.timeout)
        self._uploads = S3Uploads(self._session, settings.timeout)
        self._proven: set[tuple[str, str]] = set()
        """The URL and ETag of our uploads whose ETag is no MD5, and which the server checked all the same."""

    def stat(self, url: str) -> Entry:
        with explained("stat", url):
            if not split(url)[1]:
                self._page(url, {"max-keys": "1"})
                return Entry(FOLDER, 0)
            try:
                headers = self._session.ask("HEAD", url)
            except Trouble as trouble:
                if trouble.fault is Fault.ABSENT and self._is_folder(url):
                    return Entry(FOLDER, 0)
                raise
            size = answers.object_size(headers.get("content-length"), headers.get("etag"))
            return Entry(size, seconds_of_date(headers.get("last-modified", "")))

    def listdir(self, url: str) -> Listing:
        with explained("list", url):
            page = self._page(url, {})
            entries, tokens = page.entries, {""}
            while page.next_token:
                if page.next_token in tokens:
                    raise Trouble(Fault.TRANSIENT, "its pages go round in circles")
                tokens.add(page.next_token)
                page = self._page(url, {"continuation-token": page.next_token})
                entries += page.entries
            if not entries and split(url)[1]:
                raise Trouble(Fault.ABSENT, "no key starts so")
        return Listing.of(entry for entry in entries if entry[0])

    def checksum(self, url: str) -> str:
        """S3 computes no Adler-32. The uploader's counts if the ETag shows that those bytes arrived."""
        with explained("checksum", url):
            headers = self._session.ask("HEAD", url)
            adler32, _, expected = headers.get(CLAIM, "").partition(" ")
            etag = answers.bare(headers.get("etag"))
            if not (etag and adler32_in(adler32) and (etag == expected or (url, etag) in self._proven)):
                raise Trouble(Fault.UNSUPPORTED, "the object has no Adler-32 that its ETag confirms")
            return adler32_in(adler32)

    def read(self, url: str) -> bytes:
        with explained("read", url), self._session.open("GET", url) as response:
            return response.content(LONGEST_READ)

    def write(self, url: str, data: bytes) -> None:
        with explained("write", url):
            self._uploads.put(url, io.BytesIO(data), digests.measure(io.BytesIO(data)))

    def upload(self, local: Path, url: str) -> None:
        with explained("upload", url), local.open("rb") as file:
            self._put(url, file, digests.measure(file))

    def put(self, local: Path, url: str, sums: Digests) -> str:
        """Like `upload`. Returns the ETag if the server is known to have stored just these bytes."""
        with explained("upload", url), local.open("rb") as file:
            return self._put(url, file, sums)

    def download(self, url: str, local: Path, size: int) -> None:
        deadline = Deadline(copy_seconds(self._timeout, size), self._timeout)
        with explained("download", url):
            save_answer(self._session.open("GET", url, deadline=deadline), local, size)

    def rename(self, url: str, to: str) -> None:
        """A copy on the server, and then a delete."""
        with explained("rename", url):
            etag = self._copy(url, to)
            try:
                self._session.ask("DELETE", url, headers={"If-Match": f'"{etag}"'} if etag else {})
            except Trouble as trouble:
                if trouble.fault is Fault.EXISTS:
                    raise Trouble(Fault.TRANSIENT, "it was replaced meanwhile") from None
                raise

    def remove(self, url: str) -> None:
        with explained("remove", url):
            self._session.ask("HEAD", url)  # S3 reports success for a key that is not there
            self._session.ask("DELETE", url)

    def remove_folder(self, url: str) -> None:
        """It went with its last file."""

    def makedirs(self, url: str) -> None:
        """It comes with its first file."""

    def copy(self, source: str, url: str, size: int) -> None:
        if server_of(source) != server_of(url):
            raise StorageError(Fault.UNSUPPORTED, "copy to", url, "S3 copies only within one server")
        with explained("copy to", url):
            try:
                self._copy(source, url)
            except Trouble as trouble:
                raise Trouble(Fault.UNSUPPORTED, str(trouble)) from None

    def unfinished_uploads(self, url: str) -> list[UnfinishedUpload]:
        with explained("list the broken uploads of", url):
            return list(self._uploads.unfinished(url))

    def abort(self, upload: UnfinishedUpload) -> None:
        with explained("abort the upload to", upload.url):
            self._uploads.abort(upload.url, upload.id)

    def poll(self, urls: Sequence[str], token: str) -> list[Recall]:
        """An object in an archive class must be restored by its owner, since that costs money."""
        return [Recall.FAILED] * len(urls)

    def close(self) -> None:
        self._session.close()

    def _page(self, url: str, more: dict[str, str]) -> Page:
        bucket, key = split(url)
        prefix = f"{key.rstrip('/')}/" if key else ""
        query = {"list-type": "2", "delimiter": "/", "encoding-type": "url", "prefix": prefix, **more}
        return answers.page(self._session.document("ListBucketResult", "GET", bucket, query), prefix)

    def _is_folder(self, url: str) -> bool:
        """This also tells a missing bucket from a missing key, which a HEAD does not."""
        try:
            page = self._page(url, {"max-keys": "1"})
        except Refusal as refusal:
            if refusal.code != "AccessDenied":
                raise
            return False
        return bool(page.entries or page.next_token)

    def _put(self, url: str, file: BinaryIO, sums: Digests) -> str:
        if (etag := self._uploads.put(url, file, sums)) == sums.etag:
            return etag
        if not (etag and self._uploads.checks_md5(url)):
            return ""
        self._proven.add((url, etag))
        return etag

    def _copy(self, source: str, url: str) -> str:
        """Returns the ETag of the source."""
        headers = self._session.ask("HEAD", source)
        size = answers.object_size(headers.get("content-length"), "")
        metadata = {name: value for name, value in headers.items() if name.startswith("x-amz-meta-")}
        self._uploads.copy(source, url, size, metadata)
        if (copied := self._session.ask("HEAD", url).get("content-length")) != str(size):
            raise Trouble(Fault.TRANSIENT, f"the copy has {copied} of {size} bytes")
        return answers.bare(headers.get("etag"))
