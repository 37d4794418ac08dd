"""Which client serves a URL. A client is loaded and started only when a URL needs it."""

from __future__ import annotations

import re
import threading
from importlib import import_module
from typing import Any, Callable, NamedTuple, cast

from srmflow.storage import trace, urls
from srmflow.storage.backend import Backend
from srmflow.storage.credentials import find_token
from srmflow.storage.faults import REVOKED, Fault, StorageError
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


_GFAL2 = KnownClient("gfal2", "srmflow.storage.gfal.backend", "Gfal2Backend")
_WEBDAV = KnownClient("srmflow's WebDAV client", "srmflow.storage.webdav.backend", "WebdavBackend")
_XROOTD = KnownClient("XRootD's client", "srmflow.storage.xrootd.backend", "XrootdBackend")
_S3 = KnownClient("srmflow's S3 client", "srmflow.storage.s3.backend", "S3Backend")
CLIENTS = {
    **dict.fromkeys(("davs", "https"), (_WEBDAV,)),
    **dict.fromkeys(("dav", "http"), (_WEBDAV._replace(token=False),)),
    **dict.fromkeys(("root", "roots"), (_XROOTD, _GFAL2)),
    **dict.fromkeys(("srm", "gsiftp", "file"), (_GFAL2._replace(token=False),)),
    "s3": (_S3,),
}
"""By scheme, the best first.

gfal2 speaks WebDAV too, but it takes the token along when it is redirected to plain HTTP, reads no revocation
list, and takes a file that nginx may not read for absent. An SRM server may send it to such a door.
"""

_NO_ACCESS = (Fault.CLIENT, Fault.CREDENTIAL)
_NO_TOKEN = (
    "The token goes only to the hosts of the campaign's storage, and to `davs://` and `root://` addresses. "
    "If this server should get it, write `davs://`."
)
_early: dict[Transfer, Backends] = {}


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
                self._servers[server] = _Choice(self._clients_for(url), self._backend)
            return self._servers[server]

    def _clients_for(self, url: str) -> tuple[KnownClient, ...]:
        clients = CLIENTS[urls.scheme_of(url)]
        if urls.scheme_of(url) == "https" and urls.host_of(url) not in self._trusted:
            return (_WEBDAV._replace(token=False),)  # an input may lie on any host, which could use the token
        return {"auto": clients, "native": clients[:1], "gfal2": clients[-1:]}[self._settings.client]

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

    gfal2 may be let in where XRootD's bindings are not, since it has settings and plugins of its own.
    """

    def __init__(self, clients: tuple[KnownClient, ...], backend: Callable[[KnownClient], Backend]) -> None:
        self.clients = clients
        self._backend = backend
        backend(clients[0])

    def __getattr__(self, operation: str) -> Callable[..., Any]:
        return lambda *arguments: self._call(operation, arguments)

    def _call(self, operation: str, arguments: tuple[object, ...]) -> Any:
        errors: dict[KnownClient, StorageError] = {}
        for client in self.clients:
            try:
                result = getattr(self._backend(client), operation)(*arguments)
            except StorageError as error:
                is_refused = re.match("https?:|dav:", error.url) and re.search("HTTP 40[13]", error.detail)
                if is_refused and not client.token and find_token():
                    error.remedy = _NO_TOKEN
                if error.fault not in _NO_ACCESS or REVOKED in error.detail:
                    if error.fault is not Fault.TRANSIENT:
                        self.clients = (client,)
                    raise
                errors[client] = error
            else:
                self.clients = (client,)
                return result
        for client, refusal in errors.items():
            if refusal.fault is Fault.CREDENTIAL:
                self.clients = (client,)
                raise refusal
        reasons = ". ".join(f"{client.name}: {error.detail}" for client, error in errors.items())
        raise StorageError(Fault.CLIENT, "reach", refusal.url, reasons)
