"""Looks at an XRootD server's certificate, since its client library reads no revocation list for TLS.

The library has no switch for that, and follows redirects by itself. So only servers that are known
beforehand can be looked at: the one that an address names, and the data servers that a listing asks.
"""

from __future__ import annotations

import re
import socket
import ssl
import struct
from contextlib import suppress
from urllib.parse import urlsplit

from srmflow.storage import revocation
from srmflow.storage.http import sockets

_XROOTD_PORT = 1094
_XROOTD_HELLO = struct.pack("!5i", 0, 0, 0, 4, 2012) + struct.pack("!2sHiBB10xi", b"", 3006, 0x500, 6, 3, 0)
"""The handshake, and a `kXR_protocol` request which says that a login follows, and that TLS is wanted."""
_GO_TO_TLS = 0x40000000


def check_server(url: str, seconds: float) -> bool:
    """Raises `Trouble` if it is revoked. False if the server did not answer, which the child will report."""
    address = urlsplit(url)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE  # the child verifies the rest
    certificate = None
    host, port = address.hostname or "", address.port or _XROOTD_PORT
    host = re.sub(r"^::(?=\d+\.)", "", host)  # how a redirector writes an IPv4 address
    with suppress(OSError, struct.error), sockets.connect(host, port, seconds) as plain:
        if not _turns_to_tls(plain):
            return True
        with context.wrap_socket(plain, server_hostname=host) as secure:
            certificate = secure.getpeercert(binary_form=True)
    if certificate:
        revocation.refuse_if_revoked(certificate, host)
    return bool(certificate)


def _turns_to_tls(plain: socket.socket) -> bool:
    plain.sendall(_XROOTD_HELLO)
    with plain.makefile("rb") as answers:
        for _ in ("handshake", "protocol"):
            _, status, length = struct.unpack("!HHi", answers.read(8))
            body = answers.read(min(length, 1 << 12))
    return status == 0 and bool(struct.unpack("!iI", body[:8])[1] & _GO_TO_TLS)
