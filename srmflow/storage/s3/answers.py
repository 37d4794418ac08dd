"""Reads S3's answers: errors, and the pages of a listing."""

from __future__ import annotations

import calendar
import functools
import re
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import unquote_plus
from xml.etree.ElementTree import Element, ParseError, fromstring

from srmflow.storage.backend import FOLDER, ObjectSize
from srmflow.storage.classify import Trouble, malformed
from srmflow.storage.faults import Fault
from srmflow.storage.http.session import Response

KEYS_REMEDY = (
    "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, to keys that this server takes."
)
_LONGEST = 16 << 20
_BAD_KEYS = re.compile(
    "InvalidAccessKeyId|SignatureDoesNotMatch|ExpiredToken|InvalidToken|TokenRefreshRequired"
)
_NO_ROOM = re.compile("(?i)quota|no space left|storage ?full")
_FAULTS = {
    "BadDigest": Fault.CORRUPT,
    "InvalidDigest": Fault.CORRUPT,
    "NoSuchUpload": Fault.TRANSIENT,
    "InvalidObjectState": Fault.OFFLINE,
}
_MAY_PASS = ("RequestTimeout", "IncompleteBody", "")
"""Any other 400 is a verdict on the request, and would come again."""


class Refusal(Trouble):
    """An answer that is no success."""

    def __init__(self, response: Response, error: Element | None = None) -> None:
        if error is None:
            with suppress(Trouble):
                error = _parse(response)
        fields = {} if error is None else {child.tag: child.text or "" for child in error}
        self.status, self.code = response.status, fields.get("Code", "")
        self.region = response.headers.get("x-amz-bucket-region") or fields.get("Region", "")
        self.date = response.headers.get("date", "")
        message = fields.get("Message", "")[:300]
        detail = f"HTTP {self.status} {self.code or response.reason} {message}".strip()
        fault, remedy = self._meaning(response, message)
        super().__init__(fault, detail, remedy)

    def _meaning(self, response: Response, message: str) -> tuple[Fault, str]:
        """The fault and its remedy. An unknown one is TRANSIENT, so never "missing"."""
        if _BAD_KEYS.match(self.code) or self.status == 401:
            return Fault.CREDENTIAL, KEYS_REMEDY
        if self.code == "NoSuchBucket":
            return Fault.PERMISSION, "Check the bucket's name, or create it. srmflow makes no bucket."
        if self.status in (301, 307):
            return Fault.PERMISSION, f"Name the host of the bucket's region {self.region}".strip() + "."
        if _NO_ROOM.search(f"{self.code} {message}" if self.status >= 500 else self.code):
            return Fault.QUOTA, ""
        if self.code in _FAULTS:
            return _FAULTS[self.code], "Restore it from the archive." if "State" in self.code else ""
        if self.status == 400 and self.code not in _MAY_PASS:
            return Fault.UNSUPPORTED, "Check the address, which is like s3://HOST/BUCKET/PATH."
        return response.trouble(Fault.TRANSIENT if self.status == 400 else None).fault, ""


def document(response: Response, kind: str) -> Element:
    """The body of a success. A copy or a completion may have an error there, after its status said 200."""
    root = _parse(response)
    if root.tag == "Error":
        raise Refusal(response._replace(status=500), root)
    if root.tag != kind:
        raise malformed(f"it is no {kind}")
    return root


def _parse(response: Response) -> Element:
    """The answer's XML, with the namespace taken off every tag."""
    data = response.content(_LONGEST).lstrip()
    if b"<!DOCTYPE" in data:  # whose entities could grow without end
        raise malformed("it declares a document type")
    try:
        root = fromstring(data)
    except (ParseError, LookupError, ValueError) as error:
        raise malformed(str(error)) from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    return root


class Page(NamedTuple):
    entries: list[tuple[str, int, int]]
    """Name, size and time. The name is empty for an object that only marks the folder."""
    next_token: str
    """Empty on the last page."""


def page(root: Element, prefix: str) -> Page:
    is_encoded = root.findtext("EncodingType") == "url"

    def name_of(text: str | None) -> str:
        key = unquote_plus(text or "") if is_encoded else text or ""
        name = key[len(prefix) :].removesuffix("/")
        if not key.startswith(prefix) or name in (".", "..") or "/" in name or "\0" in name:
            raise malformed(f"it lists {key[:200]!r}, which is no name in the folder")
        return name

    entries = [(name_of(one.findtext("Prefix")), FOLDER, 0) for one in root.findall("CommonPrefixes")]
    for one in root.findall("Contents"):
        size = object_size(one.findtext("Size"), one.findtext("ETag"))
        entries.append(
            (name_of(one.findtext("Key")), size, seconds_of(one.findtext("LastModified", "")[:19]))
        )
    is_truncated, token = root.findtext("IsTruncated"), root.findtext("NextContinuationToken", "")
    if is_truncated != "false" and not token:
        raise malformed("it does not say that it is whole, nor how it goes on")
    return Page(entries, "" if is_truncated == "false" else token)


def object_size(size: str | None, etag: str | None) -> ObjectSize:
    if not (size and size.isascii() and size.isdigit() and len(size) < 19):
        raise malformed("it does not tell an object's size")
    return ObjectSize(int(size), bare(etag))


def bare(etag: str | None) -> str:
    return (etag or "").strip('"')


@functools.lru_cache(maxsize=256)
def seconds_of(moment: str) -> int:
    """The Unix time of one like 2024-03-01T12:00:00, or 0."""
    with suppress(ValueError, OverflowError):
        return calendar.timegm(tuple(map(int, re.split("[-T:]", moment[:19]))))
    return 0
