"""Which client serves a URL. A client is loaded and started only when a URL needs it."""

from __future__ import annotations

import re
import threading
from importlib import import_module
from typing import Any, Callable, NamedTuple, cast

from srmflow.storage import trace, urls
from srmflow.storage.backend import Backend
from srmflow.storage.credentials import find_token
from srmflow.storage.faults import REFUSED_TWICE, REVOKED, Fault, StorageError
from srmflow.storage.folder import FolderBackend
from srmflow.storage.parallel import in_background
from srmflow.storage.settings import Transfer


class KnownClient(NamedTuple):
    name: str
    module: str
    backend: str
    """A class of that module, made from a `Transfer`."""
    token: bool = True
    """Whether it is given the user's token."""


GFAL2 = KnownClient("gfal2", "srmflow.storage.gfal.backend", "Gfal2Backend")
_WEBDAV = KnownClient("srmflow's WebDAV client", "srmflow.storage.webdav.backend", "WebdavBackend")
_XROOTD = KnownClient("XRootD's client", "srmflow.storage.xrootd.backend", "XrootdBackend")
NATIVE = {**dict.fromkeys(("davs", "dav", "https", "http"), _WEBDAV), "root": _XROOTD, "roots": _XROOTD}
"""By scheme. gfal2 serves these too, and all others but s3."""

_S3 = KnownClient("srmflow's S3 client", "srmflow.storage.s3.backend", "S3Backend")

_NO_ACCESS = (Fault.CLIENT, Fault.CREDENTIAL)
_NO_TOKEN = (
    "The token goes only to the hosts of the campaign's storage, and to `davs://` and `root://` addresses. "
    "If this server should get it, write `davs://`."
)
_early: dict[Transfer, Backends] = {}


def clients_for(url: str, choice: str) -> tuple[KnownClient, ...]:
    """The clients that may serve a URL, the best first."""
    if urls.is_s3(url):
        return (_S3,)
    native = NATIVE.get(urls.scheme_of(url))
    if native is None or choice == "gfal2":
        return (GFAL2,)
    return (native,) if choice == "native" else (native, GFAL2)


def start_early(root: str, settings: Transfer) -> None:
    """Start a client for the next `backends_for` these settings. If none comes, it ends with this process."""
    backends = _early.setdefault(settings, Backends(settings))
    backends.trust(root)
    backend = backends.of(root)
    if root.startswith("root"):  # its slow login serves all later calls
        in_background(lambda: backend.stat(root))


def backends_for(settings: Transfer) -> Backends:
    return _early.pop(settings, None) or Backends(settings)


class Backends:
    """The clients of one store."""

    def __init__(self, settings: Transfer) -> None:
        self._settings = settings
        self._folder = FolderBackend()
        self._started: dict[KnownClient, Backend] = {}
        self._servers: dict[str, _Choice] = {}
        self._trusted: set[str] = set()
        self._lock = threading.RLock()
        self._traced = trace.is_wanted()

    def trust(self, *storages: str) -> None:
        """Let these hosts have the token over `https://` too. Call it before they are first asked."""
        self._trusted.update(urls.host_of(url) for url in storages if not urls.is_local(url))

    def of(self, url: str) -> Backend:
        backend = self._folder if urls.is_local(url) else self._choice(url)
        return cast(Backend, trace.Traced(backend) if self._traced else backend)

    def client_of(self, url: str) -> KnownClient:
        """For a grid URL. Under "auto", that is settled only once its server has answered."""
        return self._choice(url).clients[0]

    def close(self) -> None:
        for backend in list(self._started.values()):
            backend.close()

    def _choice(self, url: str) -> _Choice:
        with self._lock:
            if (server := urls.server_of(url)) not in self._servers:
                clients = clients_for(url, self._settings.client)
                if not self._gets_token(url):
                    clients = tuple(client._replace(token=False) for client in clients)
                self._servers[server] = _Choice(clients, self._backend)
            return self._servers[server]

    def _gets_token(self, url: str) -> bool:
        """Whether a server may see the token. An `https://` input may lie on any host, which could use it."""
        if urls.scheme_of(url) == "https":
            return urls.host_of(url) in self._trusted
        return urls.scheme_of(url) not in ("http", "dav")

    def _backend(self, client: KnownClient) -> Backend:
        with self._lock:
            if client not in self._started:
                make = getattr(import_module(client.module), client.backend)
                self._started[client] = (
                    make(self._settings) if client.token else make(self._settings, token=False)
                )
            return self._started[client]


class _Choice:
    """Stands for the backend of one server: that of the first client which starts and is let in.

    gfal2 may be let in where ours is not, since its setup script and its own settings can bring credentials.
    """

    def __init__(self, clients: tuple[KnownClient, ...], backend: Callable[[KnownClient], Backend]) -> None:
        self.clients = clients
        self._backend = backend
        backend(clients[0])

    def __getattr__(self, operation: str) -> Callable[..., Any]:
        return lambda *arguments: self._call(operation, arguments)

    def _call(self, operation: str, arguments: tuple[object, ...]) -> Any:
        clients, errors = self.clients, []
        for client in clients:
            try:
                result = getattr(self._backend(client), operation)(*arguments)
            except StorageError as error:
                if not client.token and re.search("HTTP 40[13]", error.detail) and find_token():
                    error.remedy = _NO_TOKEN
                if error.fault not in _NO_ACCESS:
                    if error.fault is not Fault.TRANSIENT:
                        self.clients = (client,)
                    raise
                errors.append((client, error))
                if REFUSED_TWICE in error.detail or REVOKED in error.detail:
                    break
            else:
                self.clients = (client,)
                return result
        for client, refusal in errors:
            if refusal.fault is Fault.CREDENTIAL:
                self.clients = (client,)
                raise refusal
        reasons = ". ".join(f"{client.name}: {error.detail}" for client, error in errors)
        raise StorageError(Fault.CLIENT, "reach", errors[0][1].url, reasons)
