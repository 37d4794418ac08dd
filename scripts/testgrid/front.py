"""An HTTP server in front of a real one. It passes requests on, unless a rule has it act as another site."""

import contextlib
import http.client
import socket
import ssl
import struct
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self
from urllib.parse import urlsplit

from testgrid.pki import Pki

_OF_ONE_HOP = ("connection", "content-length", "transfer-encoding", "expect", "host", "keep-alive")


@dataclass
class Reply:
    status: int
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""
    cut: bool = False
    """The connection ends halfway through the body."""
    endless: bool = False
    """The body is repeated until the client hangs up."""


class Reset(Exception):
    """Raised by a rule, it drops the connection."""


class Call:
    """One request. Its body is asked for only when a rule or the real server needs it."""

    def __init__(self, handler: "_Handler", front: "Front") -> None:
        self.method, self.target, self.headers = handler.command, handler.path, handler.headers
        self.path = handler.path.partition("?")[0]
        self.peer = handler.client_address
        self.body: bytes | None = None if int(self.headers.get("Content-Length", 0)) else b""
        self._handler, self._front = handler, front

    def read(self) -> bytes:
        if self.body is None:
            if "Expect" in self.headers:
                self._handler.wfile.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            self.body = self._handler.rfile.read(int(self.headers["Content-Length"]))
        return self.body

    def forward(self, method: str = "") -> Reply:
        """The real server's answer."""
        headers = {name: value for name, value in self.headers.items() if name.lower() not in _OF_ONE_HOP}
        if "Destination" in headers:
            headers["Destination"] = f"https://{self._front.behind}{urlsplit(headers['Destination']).path}"
        target = self.path
        if "x-amz-date" in self.headers:  # S3's signature covers the host and the query
            target, headers["Host"] = self.target, self.headers["Host"]
        with self._handler.onward() as connection:
            connection.request(method or self.method, target, self.read() or None, headers)
            answer = connection.getresponse()
            kept = {name: value for name, value in answer.getheaders() if name.lower() not in _OF_ONE_HOP}
            if (method or self.method) == "HEAD":
                kept["Content-Length"] = answer.getheader("Content-Length", "0")
            return Reply(answer.status, kept, answer.read())

    def hang(self) -> None:
        """Until the client gives up."""
        with contextlib.suppress(OSError):
            while self._handler.connection.recv(1 << 16):
                pass
        raise Reset


Rule = Callable[[Call], Reply | None]
"""None leaves the request to the next rule."""


class Front(ThreadingHTTPServer):
    """A context manager. A URL's path means what it means to the server `behind`, which is HOST:PORT."""

    request_queue_size = 128
    linger = 0.0
    """For how many idle seconds a connection to the real server is used again."""

    def __init__(self, pki: Pki, behind: str, *rules: Rule, tls: bool = True) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.behind, self.rules = behind, list(rules)
        self.calls: list[Call] = []
        self.origin = f"http{'s' * tls}://localhost:{self.server_port}"
        self.trust = ssl.create_default_context(capath=pki.certificates)
        self.trust.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(pki.host_cert, pki.host_key)
            self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.shutdown()
        self.server_close()

    def url(self, path: str = "") -> str:
        return f"{self.origin.replace('http', 'dav')}/{path}"

    def handle_error(self, request: object, client_address: object) -> None:
        """Clients hang up in many tests."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Front
    _kept: http.client.HTTPSConnection | None = None
    _kept_until = 0.0

    @contextlib.contextmanager
    def onward(self) -> Iterator[http.client.HTTPSConnection]:
        front = self.server
        connection = self._kept or http.client.HTTPSConnection(front.behind, context=front.trust, timeout=60)
        if time.monotonic() > self._kept_until:
            connection.close()  # its next request opens it again
        if front.linger:
            yield connection
            self._kept, self._kept_until = connection, time.monotonic() + front.linger
        else:
            with contextlib.closing(connection):
                yield connection

    def finish(self) -> None:
        if self._kept:
            self._kept.close()
        super().finish()

    def __getattr__(self, name: str) -> Callable[[], None]:
        if not name.startswith("do_"):
            raise AttributeError(name)
        return self._answer

    def handle_expect_100(self) -> bool:
        return True

    def log_message(self, *arguments: object) -> None:
        """`Front.calls` is the log."""

    def _answer(self) -> None:
        call = Call(self, self.server)
        self.server.calls.append(call)
        try:
            reply = next(filter(None, (rule(call) for rule in self.server.rules)), None) or call.forward()
        except Reset:
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.close_connection = True
            return
        if "Expect" not in call.headers:
            call.read()
        self.send_response_only(reply.status)
        if reply.endless:
            self.end_headers()
            while True:
                self.wfile.write(reply.body)
                time.sleep(0.001)
        for name, value in {"Content-Length": str(len(reply.body)), **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if call.method != "HEAD":
            self.wfile.write(reply.body[: len(reply.body) // 2] if reply.cut else reply.body)
        self.close_connection = reply.cut or call.body is None
