"""HTTP as a grid storage wants it: with credentials, through redirects, and at the server's pace."""

from __future__ import annotations

import functools
import random
import re
import string
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field, replace
from email.utils import mktime_tz, parsedate_tz
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote, urljoin, urlsplit

from srmflow.storage.classify import Trouble
from srmflow.storage.credentials import Credential, discover
from srmflow.storage.faults import Fault
from srmflow.storage.http.connection import Connection, Deadline, HttpRequest, Stale
from srmflow.storage.urls import server_of
from srmflow.version import __version__

_REDIRECTS = (301, 302, 303, 307, 308)
_MOST_REDIRECTS = 10
_IDLE_SECONDS = 20
"""An older connection may have been dropped on the way without a word."""
_REFUSALS, _REFUSAL_SECONDS = 2, 21
"""A third 401 within 20 s may get this machine's address blocked, with all its other jobs."""
_LONGEST_PAUSE = 300
_YEAR_10000 = 253_402_300_800
_CLOSED = "the connection was closed on this side"
_FAULTS = {
    **dict.fromkeys((404, 410), Fault.ABSENT),
    **dict.fromkeys((405, 414, 501), Fault.UNSUPPORTED),
    **dict.fromkeys((413, 507), Fault.QUOTA),
    401: Fault.CREDENTIAL,
    403: Fault.PERMISSION,
    412: Fault.EXISTS,
}


def http_url(url: str) -> str:
    return re.sub("^dav", "http", url)


@functools.lru_cache(maxsize=256)
def seconds_of_date(date: str) -> int:
    """The Unix time of a date as HTTP writes it, or 0 if it is none."""
    try:
        seconds = mktime_tz(parts) if (parts := parsedate_tz(date)) else 0
    except (ValueError, OverflowError):
        return 0
    return seconds if 0 <= seconds < _YEAR_10000 else 0


class Response(NamedTuple):
    status: int
    reason: str
    headers: dict[str, str]
    """By lower-case name."""
    url: str
    """Where the answer came from. Its query may hold a grant, so it is never shown."""
    chunks: Iterator[bytes]

    def trouble(self, fault: Fault | None = None) -> Trouble:
        """The failure that the status means. An unknown one is TRANSIENT, so never "missing"."""
        if self.status == 400 and not fault and "%" in urlsplit(self.url).path:
            detail = f"the server does not take this name (HTTP 400 {self.reason})"
            remedy = "Choose a path without `%`, spaces or other signs. StoRM, for one, takes no `%`."
            return Trouble(Fault.PERMISSION, detail, remedy)
        return Trouble(
            fault or _FAULTS.get(self.status, Fault.TRANSIENT), f"HTTP {self.status} {self.reason}"
        )

    def require(self, *statuses: int) -> None:
        if self.status not in statuses:
            raise self.trouble()

    def content(self, limit: int) -> bytes:
        return b"".join(self.at_most(limit))

    def at_most(self, limit: int) -> Iterator[bytes]:
        """The chunks of the body, which is cut off if it goes on for longer."""
        length = 0
        for chunk in self.chunks:
            if (length := length + len(chunk)) > limit:
                raise Trouble(Fault.CORRUPT, f"the answer is longer than {limit:,} bytes")
            yield chunk

    def redirect(self) -> str:
        """Where it points, or nothing if it is no redirect."""
        if self.status not in _REDIRECTS:
            return ""
        with suppress(KeyError, ValueError):
            url = urljoin(self.url, http_url(quote(self.headers["location"], string.punctuation, "latin-1")))
            if is_usable(url):
                # A redirector may repeat our path decoded, and a `%` in it would then be decoded twice.
                ours, theirs = urlsplit(self.url).path, urlsplit(url)
                is_decoded = theirs.path == quote(unquote(ours), string.punctuation)
                return theirs._replace(path=ours).geturl() if is_decoded else url
        raise Trouble(Fault.TRANSIENT, "it redirects to no usable address")


def save_answer(answer: AbstractContextManager[Response], local: Path, size: int) -> None:
    """Write a body of at most `size` bytes to a new file, which is removed if that fails."""
    file = local.open("xb", buffering=1 << 20)
    try:
        with file, answer as response:
            file.writelines(response.at_most(size))
    except BaseException:
        local.unlink()
        raise


def is_usable(url: str) -> bool:
    """Whether an address that a server gave may be followed."""
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and parts.port != 0 and "@" not in (parts.netloc or "@")
    except ValueError:
        return False


@dataclass
class _Server:
    """What is known of one server, for one set of credentials."""

    idle: list[Connection] = field(default_factory=list)
    not_before: float = 0.0
    refusals: list[float] = field(default_factory=list)
    takes_token: bool = True
    takes_expect: bool = True


class HttpSession:
    def __init__(self, *, token: bool = True, proxy: bool = True) -> None:
        """The arguments say which of the user's credentials it shows."""
        self._sends_token, self._shows_proxy = token, proxy
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._servers: dict[tuple[str, Credential | None, str], _Server] = defaultdict(_Server)
        self._busy: set[Connection] = set()

    @contextmanager
    def open(self, request: HttpRequest, deadline: Deadline, *, follow: bool = True) -> Iterator[Response]:
        """The final answer, whatever its status. A `Destination` is a path on the server that answers."""
        proxy, token = live_credentials()
        proxy, token = proxy if self._shows_proxy else None, token if self._sends_token else ""
        request = replace(request, url=http_url(request.url))
        for _ in range(_MOST_REDIRECTS):
            with self._ask(request, proxy, token, deadline) as response:
                if not follow or not (onward := response.redirect()):
                    yield response
                    return
            if not onward.startswith("https:"):
                if any(name.startswith("TransferHeader") for name in request.headers):
                    raise Trouble(Fault.UNSUPPORTED, "it redirects a credential to plain HTTP")
                # Anybody on the way can say where to go from there, so no later host gets the token either.
                onward, token = _without(token, onward), ""
            request = replace(request, url=onward)
        raise Trouble(Fault.TRANSIENT, f"more than {_MOST_REDIRECTS} redirects")

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            for connection in self._busy:
                connection.abort()
            for server in self._servers.values():
                while server.idle:
                    server.idle.pop().close()

    @contextmanager
    def _ask(
        self, request: HttpRequest, proxy: Credential | None, token: str, deadline: Deadline
    ) -> Iterator[Response]:
        """One server's answer, once it has neither asked for time nor for another form of the request."""
        # An address that is signed is its own credential, and object stores refuse a second one.
        if not request.url.startswith("https:") or re.search(r"(?i)[?&][\w-]*signature=", request.url):
            token = ""
        with self._lock:
            server = self._servers[server_of(request.url), proxy, token]
        tries = 0
        while True:
            self._take_turn(server, deadline)
            bearer, tries = token if server.takes_token else "", tries + 1
            complete = _completed(request, bearer, server.takes_expect)
            with self._exchange(server, complete, proxy, deadline) as response:
                if response.status == 401:
                    server.refusals.append(time.monotonic())
                elif response.status < 300:
                    server.refusals.clear()
                if response.status == 401 and bearer and proxy:  # a token of an issuer that it does not know
                    server.takes_token = False
                elif response.status == 417 and "Expect" in complete.headers:
                    server.takes_expect = False
                elif (pause := _pause(response, tries)) is not None:
                    server.not_before = max(server.not_before, time.monotonic() + pause)
                else:
                    server.takes_token |= response.status == 401
                    self._refuse_after_two_401s(server)
                    yield response
                    return

    def _take_turn(self, server: _Server, deadline: Deadline) -> None:
        while (wait := server.not_before - time.monotonic()) > 0:
            if wait >= deadline.left():
                raise Trouble(Fault.TRANSIENT, f"the server is busy, and asks to be left for {wait:.0f} s")
            if self._closed.wait(wait * random.uniform(1, 1.2)):
                break
        self._refuse_after_two_401s(server)

    def _refuse_after_two_401s(self, server: _Server) -> None:
        if sum(time.monotonic() - then < _REFUSAL_SECONDS for then in server.refusals) >= _REFUSALS:
            raise Trouble(Fault.CREDENTIAL, "HTTP 401 twice in a row")

    @contextmanager
    def _exchange(
        self, server: _Server, request: HttpRequest, proxy: Credential | None, deadline: Deadline
    ) -> Iterator[Response]:
        while True:
            with self._connection(server, request.url, proxy) as connection:
                try:
                    head = connection.ask(request, deadline)
                except Stale:
                    continue
                if connection.waited_in_vain and head.status_code < 300:
                    server.takes_expect = False
                headers: dict[str, str] = {}
                for name, value in ((name.decode(), value.decode("latin-1")) for name, value in head.headers):
                    headers[name] = f"{headers[name]}, {value}" if name in headers else value
                reason = head.reason.decode("latin-1")[:200]
                yield Response(head.status_code, reason, headers, request.url, connection.chunks())
                return

    @contextmanager
    def _connection(self, server: _Server, url: str, proxy: Credential | None) -> Iterator[Connection]:
        with self._lock:
            if self._closed.is_set():
                raise Trouble(Fault.TRANSIENT, _CLOSED)
            while server.idle and time.monotonic() - server.idle[0].idle_since > _IDLE_SECONDS:
                server.idle.pop(0).close()
            connection = server.idle.pop() if server.idle else Connection(url, proxy)
            self._busy.add(connection)
        try:
            yield connection
        finally:
            reusable = connection.recycle()
            with self._lock:
                self._busy.remove(connection)
                if reusable and not self._closed.is_set():
                    server.idle.append(connection)
                else:
                    connection.close()


def live_credentials() -> tuple[Credential | None, str]:
    """The proxy and the token. A dead one is not shown, since a server may turn the other down with it."""
    live = {credential.kind: credential for credential in discover() if not credential.problem()}
    return live.get("proxy"), live["token"].content if "token" in live else ""


def _completed(request: HttpRequest, token: str, expect: bool) -> HttpRequest:
    headers = {"User-Agent": f"srmflow/{__version__}", "Accept-Encoding": "identity", **request.headers}
    if token:
        headers["Authorization"] = f"Bearer {token}"
    if "Destination" in headers:
        headers["Destination"] = server_of(request.url) + headers["Destination"]
    if not expect:
        headers.pop("Expect", None)
    return replace(request, headers=headers)


def _without(token: str, url: str) -> str:
    """The address without our token, which a redirector may have copied into it."""
    base, _, query = url.partition("?")
    kept = "&".join(part for part in query.split("&") if not (token and token in f"{part} {unquote(part)}"))
    return f"{base}?{kept}" if kept else base


def _pause(response: Response, tries: int) -> float | None:
    """How long the server wants to be left alone, if it does."""
    text = response.headers.get("retry-after", "")
    if response.status != 429 and not (response.status == 503 and text):
        return None
    asked = 0.0
    with suppress(ValueError, OverflowError):
        asked = mktime_tz(date) - time.time() if (date := parsedate_tz(text)) else int(text)
    return min(max(asked, 0.1 * 2 ** min(tries, 8)), _LONGEST_PAUSE)
