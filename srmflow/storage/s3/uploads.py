"""Makes an object, whole or not at all: from local bytes or from another object, at once or in parts."""

from __future__ import annotations

import base64
import io
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import BinaryIO, Callable, cast
from xml.etree.ElementTree import Element, SubElement, tostring

from srmflow.storage.backend import CHECKSUM_TIMEOUTS, UnfinishedUpload, copy_seconds
from srmflow.storage.classify import Trouble
from srmflow.storage.faults import Fault
from srmflow.storage.http.connection import Deadline
from srmflow.storage.s3 import answers, digests
from srmflow.storage.s3.digests import Digests
from srmflow.storage.s3.session import S3Session, encoded_path, split
from srmflow.storage.urls import join

CLAIM = "x-amz-meta-srmflow"
"""Holds the Adler-32 and the ETag of the bytes that were sent."""
_IF_NEW = {"If-None-Match": "*"}
_WORTH_ASKING_FIRST = 1 << 20
_TRIES_FOR_A_PART = 3


class S3Uploads:
    def __init__(self, session: S3Session, timeout: float) -> None:
        self._session, self._timeout = session, timeout
        self._checks_md5: dict[str, bool] = {}

    def put(self, url: str, file: BinaryIO, sums: Digests) -> str:
        """Returns the server's ETag."""
        claim, parts = {CLAIM: f"{sums.adler32} {sums.etag}"}, digests.parts(sums.size)

        def send(index: int, query: Mapping[str, str], more: Mapping[str, str] = {}) -> str:
            headers = {"Content-MD5": base64.b64encode(sums.md5s[index]).decode(), **more}
            if len(parts[index]) > _WORTH_ASKING_FIRST:
                headers["Expect"] = "100-continue"
            body, deadline = cast(BinaryIO, _Slice(file, parts[index])), self._deadline(len(parts[index]))
            answer = self._session.ask("PUT", url, query, headers=headers, body=body, deadline=deadline)
            return answers.bare(answer.get("etag"))

        if len(parts) == 1:
            return send(0, {}, {**claim, **_IF_NEW})
        return self._in_parts(url, claim, sums.size, send)

    def copy(self, source: str, url: str, size: int, metadata: Mapping[str, str]) -> None:
        """Within one server, which moves the bytes itself."""
        parts = digests.parts(size)

        def send(index: int, query: Mapping[str, str]) -> str:
            headers, kind = {"x-amz-copy-source": encoded_path(source)}, "CopyObjectResult"
            if query:
                headers["x-amz-copy-source-range"] = f"bytes={parts[index].start}-{parts[index].stop - 1}"
                kind = "CopyPartResult"
            body, deadline = io.BytesIO(), self._deadline(len(parts[index]))
            root = self._session.document(
                kind, "PUT", url, query, headers=headers, body=body, deadline=deadline
            )
            return answers.bare(root.findtext("ETag"))

        if len(parts) == 1:
            send(0, {})
        else:
            self._in_parts(url, metadata, size, send)

    def checks_md5(self, beside: str) -> bool:
        """Whether the server refuses bytes that do not match their `Content-MD5`. It is tried once."""
        bucket = split(beside)[0]
        if bucket not in self._checks_md5:
            url = f"{beside.rpartition('/')[0]}/.srmflow-probe-{os.urandom(8).hex()}"
            try:
                self.put(url, io.BytesIO(b"?"), digests.measure(io.BytesIO(b"!")))
            except Trouble as trouble:
                if trouble.fault is not Fault.CORRUPT:
                    return False
                self._checks_md5[bucket] = True
            else:
                self._checks_md5[bucket] = False
                with suppress(Trouble):
                    self._session.ask("DELETE", url)
        return self._checks_md5[bucket]

    def unfinished(self, folder: str) -> Iterator[UnfinishedUpload]:
        """The uploads in parts below a folder. Not all servers filter by one."""
        bucket, prefix = split(folder.rstrip("/") + "/")
        query = {"uploads": ""}
        while True:
            try:
                root = self._session.document("ListMultipartUploadsResult", "GET", bucket, query)
            except answers.Refusal as refusal:
                if refusal.code != "NoSuchUpload":  # how some servers say that there is none
                    raise
                return
            for one in root.findall("Upload"):
                if (key := one.findtext("Key", "")).startswith(prefix):
                    began = answers.seconds_of(one.findtext("Initiated", ""))
                    yield UnfinishedUpload(join(bucket, key), one.findtext("UploadId", ""), began)
            markers = {
                "key-marker": root.findtext("NextKeyMarker", ""),
                "upload-id-marker": root.findtext("NextUploadIdMarker", ""),
            }
            if root.findtext("IsTruncated") != "true" or markers.items() <= query.items():
                return
            query.update(markers)

    def abort(self, url: str, upload: str) -> None:
        try:
            self._session.ask("DELETE", url, {"uploadId": upload})
        except answers.Refusal as refusal:
            if refusal.status != 404:
                raise

    def _in_parts(
        self, url: str, metadata: Mapping[str, str], size: int, send: Callable[[int, Mapping[str, str]], str]
    ) -> str:
        """Upload in parts. An abort after the completion was asked for could lose the object."""
        kind, body = "InitiateMultipartUploadResult", io.BytesIO()
        root = self._session.document(kind, "POST", url, {"uploads": ""}, headers=metadata, body=body)
        upload = root.findtext("UploadId", "")
        listed = Element("CompleteMultipartUpload")
        try:
            for index in range(len(digests.parts(size))):
                part, query = SubElement(listed, "Part"), {"partNumber": str(index + 1), "uploadId": upload}
                SubElement(part, "PartNumber").text = query["partNumber"]
                SubElement(part, "ETag").text = f'"{_send_part(send, index, query)}"'
        except Exception:
            with suppress(Trouble):
                self.abort(url, upload)
            raise
        options = {"headers": _IF_NEW, "body": io.BytesIO(tostring(listed)), "deadline": self._deadline(size)}
        root = self._session.document(
            "CompleteMultipartUploadResult", "POST", url, {"uploadId": upload}, **options
        )
        return answers.bare(root.findtext("ETag"))

    def _deadline(self, size: int) -> Deadline:
        return Deadline(copy_seconds(self._timeout, size), self._timeout * CHECKSUM_TIMEOUTS)


def _send_part(send: Callable[[int, Mapping[str, str]], str], index: int, query: Mapping[str, str]) -> str:
    """Send one part, with retries of its own, since the caller's would begin with the first part."""
    for _ in range(_TRIES_FOR_A_PART - 1):
        try:
            return send(index, query)
        except Trouble as trouble:
            if trouble.fault not in (Fault.TRANSIENT, Fault.CORRUPT):
                raise
    return send(index, query)


class _Slice:
    """Some bytes of a file, with the two methods that a request needs of its body."""

    def __init__(self, file: BinaryIO, part: range) -> None:
        self._file, self._part = file, part

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origin = self._part.stop if whence == os.SEEK_END else self._part.start
        return self._file.seek(origin + offset) - self._part.start

    def read(self, size: int) -> bytes:
        return self._file.read(size)
