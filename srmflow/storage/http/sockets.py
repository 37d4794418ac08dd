"""Opens a TCP connection to a server: directly, or through the proxy that `https_proxy` names."""

from __future__ import annotations

import base64
import os
import socket
from contextlib import suppress
from urllib.parse import SplitResult, unquote, urlsplit

import h11

from srmflow.storage.classify import Trouble
from srmflow.storage.faults import Fault
from srmflow.storage.parallel import in_background

_ADDRESS_SECONDS = 20.0
_CHECK_PROXY = "Check `https_proxy`, or name the storage's host in `no_proxy`."


def _web_proxy(url: str) -> SplitResult | None:
    """The proxy for a URL, only with TLS: a worker's `http_proxy` is a cache, and would serve old bytes."""
    if not url.startswith("https:") or not (os.environ.get("https_proxy") or os.environ.get("HTTPS_PROXY")):
        return None
    from urllib.request import getproxies, proxy_bypass  # slow to import, and most sites have no proxy

    if not (text := getproxies().get("https")) or proxy_bypass(urlsplit(url).netloc):
        return None
    with suppress(ValueError):
        proxy = urlsplit(text if "://" in text else f"http://{text}")
        if proxy.scheme == "http" and proxy.hostname and proxy.port != 0:
            return proxy
    # The value is not quoted back, since it may hold a password.
    raise Trouble(Fault.PERMISSION, "`https_proxy` is not like http://HOST:PORT", _CHECK_PROXY)


def connect(host: str, port: int, seconds: float) -> socket.socket:
    """Connect in a thread, because looking a name up has no timeout."""
    wait = min(seconds, _ADDRESS_SECONDS)
    connected = in_background(lambda: socket.create_connection((host, port), wait), seconds)()
    connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connected


def open_socket(url: str, seconds: float) -> socket.socket:
    """A connection to the server of an http or https URL, before any TLS."""
    address = urlsplit(url)
    host, port = address.hostname or "", address.port or (443 if address.scheme == "https" else 80)
    if (proxy := _web_proxy(url)) is None:
        return connect(host, port, seconds)
    name = f"the web proxy {proxy.hostname}:{proxy.port or 80}"
    try:
        tunnel = connect(proxy.hostname or "", proxy.port or 80, seconds)
    except OSError as error:
        raise Trouble(Fault.TRANSIENT, f"{name}: {error or 'no answer'}", _CHECK_PROXY) from None
    try:
        status = _ask_for_tunnel(tunnel, f"[{host}]:{port}" if ":" in host else f"{host}:{port}", proxy)
        if status >= 300:
            fault = Fault.PERMISSION if status in (403, 407) else Fault.TRANSIENT
            raise Trouble(fault, f"{name} answered HTTP {status}", _CHECK_PROXY)
    except BaseException:
        tunnel.close()
        raise
    return tunnel


def _ask_for_tunnel(tunnel: socket.socket, target: str, proxy: SplitResult) -> int:
    """Returns the status of the proxy's answer."""
    http = h11.Connection(h11.CLIENT)
    headers = [("Host", target)]
    if proxy.username:
        login = f"{unquote(proxy.username)}:{unquote(proxy.password or '')}".encode()
        headers.append(("Proxy-Authorization", f"Basic {base64.b64encode(login).decode()}"))
    tunnel.sendall(http.send(h11.Request(method="CONNECT", target=target, headers=headers)) or b"")
    http.send(h11.EndOfMessage())
    while not isinstance(event := http.next_event(), h11.Response):
        if event is h11.NEED_DATA:
            http.receive_data(tunnel.recv(1 << 12))
    return event.status_code
