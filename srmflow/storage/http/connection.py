"""One HTTP connection. h11 speaks the protocol; this gives it a socket, TLS and a deadline."""

from __future__ import annotations

import functools
import os
import re
import socket
import ssl
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import BinaryIO, Callable
from urllib.parse import urlsplit

import h11

from srmflow.storage.classify import Trouble, misnamed, untrusted
from srmflow.storage.credentials import Credential
from srmflow.storage.faults import Fault
from srmflow.storage.http.sockets import open_socket
from srmflow.storage.revocation import authorities_folder, refuse_if_revoked

CONTINUE_SECONDS = 10.0
"""A server that has said nothing for so long gets the body unasked. A redirector may think for five."""
SILENCE_SECONDS = 3.0
_BLOCK, _SMALL = 1 << 20, 1 << 13
_WRONG_HOST = (62, 64)  # OpenSSL's numbers, for a name and for an address
_OUT_OF_DATE = (9, 10)


@dataclass(frozen=True)
class HttpRequest:
    method: str
    url: str
    """With the scheme http or https."""
    headers: Mapping[str, str] = field(default_factory=dict)
    body: BinaryIO | None = None
    on_silence: Callable[[], None] | None = None
    """Called if the answer is long in coming. It may raise."""
    authorities: str = ""
    """Further CAs to trust, in PEM."""


class Stale(Trouble):
    """The server had closed a connection that was kept alive, so the request needs another."""


class Silence(Trouble):
    """The server did not answer in time."""


class Deadline:
    def __init__(self, seconds: float, stall: float | None = None) -> None:
        """`stall` bounds each wait for the other side."""
        self._seconds, self._stall = seconds, min(stall or seconds, seconds)
        self._end = time.monotonic() + seconds

    def left(self) -> float:
        if (left := self._end - time.monotonic()) <= 0:
            raise Trouble(Fault.TRANSIENT, f"not done within {self._seconds:.3g} s")
        return min(left, self._stall)

    def stalling(self, seconds: float) -> Deadline:
        return Deadline(self.left(), seconds)

    def missed(self) -> Silence:
        return Silence(Fault.TRANSIENT, f"no answer within {self._stall:.3g} s")


@functools.lru_cache(maxsize=4)
def _tls(proxy: Credential | None, folder: str, authorities: str) -> ssl.SSLContext:
    """A TLS context. It is not Python's default, whose strict checks of X.509 some grid CAs fail."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.post_handshake_auth = True
    context.load_verify_locations(capath=folder, cadata=authorities or None)
    context.load_default_certs()
    if proxy:
        try:
            context.load_cert_chain(str(proxy.path), password="")
        except OSError as error:
            raise Trouble(Fault.CREDENTIAL, f"{proxy.name} cannot be loaded ({error})") from None
    return context


class Connection:
    """For one thread at a time, but any may `abort` it. Every failure is a `Trouble`."""

    def __init__(self, url: str, proxy: Credential | None) -> None:
        self._answered = False
        self.idle_since = 0.0
        self.waited_in_vain = False
        """The server did not ask for the last body."""
        self._address, self._proxy = urlsplit(url), proxy
        self._http = h11.Connection(h11.CLIENT)
        self._socket: socket.socket | None = None
        self._deadline = Deadline(0)

    def ask(self, request: HttpRequest, deadline: Deadline) -> h11.Response:
        """The head of the answer. Its body comes from `chunks`."""
        self._deadline, self._answered = deadline, False
        address, body = urlsplit(request.url), request.body
        target = (address.path or "/") + (f"?{address.query}" if address.query else "")
        size = body.seek(0, os.SEEK_END) if body else 0
        headers = {"Host": address.netloc, **request.headers}
        if body or request.method in ("MKCOL", "MOVE", "COPY"):
            headers["Content-Length"] = str(size)
        at_once = body and "Expect" not in headers and size <= _SMALL
        first: list[h11.Event] = []
        if body and at_once:
            body.seek(0)
            first = [h11.Data(body.read(size))]
        with self._translated():
            self._socket = self._socket or self._open(request.authorities)
            self._send(
                h11.Request(method=request.method, target=target, headers=list(headers.items())), *first
            )
        if "Expect" in headers and (early := self._head(min(CONTINUE_SECONDS, deadline.left() / 2), True)):
            return early
        self.waited_in_vain = "Expect" in headers and not self._answered
        if body and not at_once and (early := self._send_body(body, size)):
            return early
        with self._translated():
            self._send(h11.EndOfMessage())
        if request.on_silence:
            if response := self._head(SILENCE_SECONDS):
                return response
            request.on_silence()
        if response := self._head(None):
            return response
        raise deadline.missed()

    def chunks(self) -> Iterator[bytes]:
        with self._translated():
            while isinstance(event := self._next(None), h11.Data):
                yield event.data

    def recycle(self) -> bool:
        """Whether the exchange has ended so that another can follow."""
        with suppress(h11.ProtocolError, OSError, Trouble):
            for _ in range(8):  # the rest of a short answer, which nobody wanted
                if (self._http.our_state, self._http.their_state) != (h11.DONE, h11.SEND_BODY):
                    break
                self._next(0.2)
            self._http.start_next_cycle()
            self.idle_since = time.monotonic()
            return not self._http.trailing_data[0]
        return False

    def abort(self) -> None:
        if self._socket:
            with suppress(OSError):
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)

    def close(self) -> None:
        if self._socket:
            self._socket.close()

    def _open(self, authorities: str) -> socket.socket:
        host = self._address.hostname or ""
        self._socket = open_socket(self._address.geturl(), self._deadline.left())
        if self._address.scheme == "https":
            context = _tls(self._proxy, authorities_folder(), authorities)
            self._socket = context.wrap_socket(
                self._socket, server_hostname=host, do_handshake_on_connect=False
            )
            self._socket.settimeout(self._deadline.left())
            self._socket.do_handshake()
            refuse_if_revoked(self._socket.getpeercert(binary_form=True) or b"", host)
        return self._socket

    def _send_body(self, body: BinaryIO, size: int) -> h11.Response | None:
        """Send the body. Returns the answer of a server that refused midway, and said why."""
        body.seek(0)
        while size:
            if not (block := body.read(min(size, _BLOCK))):
                raise Trouble(Fault.CORRUPT, "the local file shrank meanwhile")
            size -= len(block)
            try:
                with self._translated():
                    self._send(h11.Data(block))
            except Trouble:
                with suppress(Trouble):
                    if (response := self._head(0.5)) and response.status_code >= 300:
                        return response
                raise
        return None

    def _send(self, *events: h11.Event) -> None:
        """Send events in one write, so that a small request arrives whole."""
        assert self._socket is not None
        parts = [part for event in events for part in self._http.send_with_data_passthrough(event) or ()]
        if data := b"".join(parts):
            self._socket.settimeout(self._deadline.left())
            self._socket.sendall(data)

    def _head(self, seconds: float | None, or_continue: bool = False) -> h11.Response | None:
        """The answer's head. None if it has not come after `seconds`, or the server asks for the body."""
        with self._translated(), suppress(socket.timeout):
            while not isinstance(event := self._next(seconds), h11.Response):
                if not isinstance(event, h11.InformationalResponse):
                    raise ConnectionResetError("the server hung up")
                if or_continue and event.status_code == 100:
                    return None
            return event
        return None

    def _next(self, seconds: float | None) -> object:
        assert self._socket is not None
        while (event := self._http.next_event()) is h11.NEED_DATA:
            left = self._deadline.left()
            self._socket.settimeout(min(left, seconds or left))
            data = self._socket.recv(1 << 16)
            if not data and self._http.their_state is h11.SEND_RESPONSE:
                raise ConnectionResetError("the server hung up")
            self._answered = True
            self._http.receive_data(data)
        return event

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (socket.timeout, TimeoutError):
            raise self._deadline.missed() from None
        except (OSError, UnicodeError, h11.ProtocolError) as error:
            if self.idle_since and not self._answered:
                raise Stale(Fault.TRANSIENT, "the server hung up") from None
            raise _meaning(error, self._address.netloc) from None


def _meaning(error: Exception, host: str) -> Trouble:
    if isinstance(error, ssl.SSLCertVerificationError):
        detail = f"{host}: {error.verify_message}"
        if error.verify_code in _OUT_OF_DATE:
            return Trouble(Fault.TRANSIENT, detail, "Check this machine's clock, or else tell the site.")
        return misnamed(detail) if error.verify_code in _WRONG_HOST else untrusted(detail)
    refused = isinstance(error, ssl.SSLError) and re.search("ALERT_.*(CERTIFICATE|UNKNOWN_CA)", str(error))
    return Trouble(Fault.CREDENTIAL if refused else Fault.TRANSIENT, f"{host}: {error}")
