"""Signed requests. A server's refusals teach its region, its clock, and what it does not support."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, BinaryIO
from urllib.parse import quote, unquote, urlsplit
from xml.etree.ElementTree import Element

from srmflow.storage.classify import CA_HINT, Trouble
from srmflow.storage.faults import Fault
from srmflow.storage.http.connection import Deadline, HttpRequest
from srmflow.storage.http.session import HttpSession, Response, seconds_of_date
from srmflow.storage.s3 import answers
from srmflow.storage.s3.answers import KEYS_REMEDY, Refusal
from srmflow.storage.s3.signing import signed_headers
from srmflow.storage.s3_account import Account, find_account

_USUAL_REGION = "us-east-1"
_LESSONS = 4


@dataclass(frozen=True)
class _Habits:
    """How to ask one bucket."""

    region: str = ""
    clock_offset: float = 0.0
    takes_conditions: bool = True
    unknown_key: str = ""
    """An access key of another provider. The bucket may be public, so it is read without."""


def split(url: str) -> tuple[str, str]:
    """The bucket's URL, and the object's key."""
    host, bucket, key = [*url.split("/", 4)[2:], ""][:3]
    return f"s3://{host}/{bucket}", unquote(key)


def encoded_path(url: str) -> str:
    return quote(unquote("/" + url.split("/", 3)[3]))


class S3Session:
    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._http = HttpSession(token=False, proxy=False)
        self._habits: dict[str, _Habits] = defaultdict(_Habits)

    @contextmanager
    def open(
        self,
        method: str,
        url: str,
        query: Mapping[str, str] = {},
        *,
        headers: Mapping[str, str] = {},
        body: BinaryIO | None = None,
        deadline: Deadline | None = None,
    ) -> Iterator[Response]:
        """A success. Any other answer is raised as a `Refusal`."""
        if (account := find_account()).defect:
            raise Trouble(Fault.CREDENTIAL, account.defect, "Correct the AWS_* variables, or the file.")
        request = HttpRequest(
            method, _http_url(url, query, account), headers, body, authorities=account.authorities
        )
        bucket, deadline = split(url)[0], deadline or Deadline(self._timeout)
        habits = self._habits[bucket]
        refusals: list[Refusal] = []
        for _ in range(_LESSONS):
            with self._send(request, account, habits, deadline) as response:
                if response.status < 300:
                    self._habits[bucket] = habits
                    yield response
                    return
                refusals.append(Refusal(response))
            if method == "HEAD" and response.status in (400, 403):  # only a body would say why
                refusals[-1] = self._why(request, account, habits, deadline) or refusals[-1]
            if (learned := _learn(habits, refusals[-1], request, account)) == habits:
                break
            habits = learned
        if refusals[-1].status in (404, 412):
            self._habits[bucket] = habits
        raise _blame_keys(refusals, account)

    def ask(self, method: str, url: str, query: Mapping[str, str] = {}, **options: Any) -> dict[str, str]:
        """Like `open`, for the headers alone."""
        with self.open(method, url, query, **options) as response:
            return response.headers

    def document(self, kind: str, method: str, url: str, query: Mapping[str, str], **options: Any) -> Element:
        """Like `open`, for an answer in XML whose top element is `kind`."""
        with self.open(method, url, query, **options) as response:
            return answers.document(response, kind)

    def close(self) -> None:
        self._http.close()

    def _why(
        self, request: HttpRequest, account: Account, habits: _Habits, deadline: Deadline
    ) -> Refusal | None:
        peek = replace(request, method="GET", headers={"Range": "bytes=0-0"})
        with self._send(peek, account, habits, deadline) as response:
            return Refusal(response) if response.status in (400, 403) else None

    @contextmanager
    def _send(
        self, request: HttpRequest, account: Account, habits: _Habits, deadline: Deadline
    ) -> Iterator[Response]:
        try:
            with self._http.open(_complete(request, account, habits), deadline, follow=False) as response:
                yield response
        except Trouble as trouble:
            if CA_HINT not in str(trouble):
                raise
            detail = str(trouble).replace(CA_HINT, "check AWS_CA_BUNDLE")
            remedy = "Point AWS_CA_BUNDLE at a file that holds the certificate of the server's CA."
            raise Trouble(trouble.fault, detail, remedy) from None


def _http_url(url: str, query: Mapping[str, str], account: Account) -> str:
    """The URL to ask. It has TLS, unless the user's endpoint is this very server and has none."""
    host, endpoint = url.split("/")[2], urlsplit(account.endpoint)
    scheme = "http" if (endpoint.scheme, endpoint.netloc.lower()) == ("http", host) else "https"
    text = "&".join(f"{name}={quote(value, safe='')}" for name, value in sorted(query.items()))
    return f"{scheme}://{host}{encoded_path(url)}" + (f"?{text}" if text else "")


def _complete(request: HttpRequest, account: Account, habits: _Habits) -> HttpRequest:
    headers = dict(request.headers)
    if not habits.takes_conditions:
        headers = {name: value for name, value in headers.items() if not name.startswith("If-")}
    is_public = account.access_key == habits.unknown_key and request.method in ("GET", "HEAD")
    if account.access_key and not is_public:
        region, now = habits.region or account.region or _USUAL_REGION, time.time() + habits.clock_offset
        headers = signed_headers(
            request.method, request.url, headers, account=account, region=region, now=now
        )
    return replace(request, headers=headers)


def _learn(habits: _Habits, refusal: Refusal, request: HttpRequest, account: Account) -> _Habits:
    """Other habits, if the refusal shows some that may work."""
    if refusal.code == "RequestTimeTooSkewed" and (theirs := seconds_of_date(refusal.date)):
        return replace(habits, clock_offset=theirs - time.time())
    if refusal.status == 400 and refusal.region.isascii() and refusal.region.replace("-", "").isalnum():
        if refusal.region != (habits.region or account.region or _USUAL_REGION):
            return replace(habits, region=refusal.region)
    elif refusal.status == 501 and any(name.startswith("If-") for name in request.headers):
        return replace(habits, takes_conditions=False)
    elif refusal.code == "InvalidAccessKeyId" and request.method in ("GET", "HEAD"):
        return replace(habits, unknown_key=account.access_key)
    return habits


def _blame_keys(refusals: list[Refusal], account: Account) -> Trouble:
    """The refusal to report. To be denied without keys means that keys are needed."""
    last = refusals[-1]
    if last.status != 403:
        return last
    if not account.access_key:
        return Trouble(Fault.CREDENTIAL, f"found no S3 keys ({last})", KEYS_REMEDY)
    return next((one for one in refusals if one.fault is Fault.CREDENTIAL), last)
