"""One folder, served over every protocol that srmflow speaks."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from pathlib import Path
from typing import Self
from urllib.parse import quote

from testgrid import doors, webdav
from testgrid.pki import Pki
from testgrid.server import Ports, Server
from testgrid.srm.remote import Srm
from testgrid.tokens import Issuer
from testgrid.tools import require_sandbox, tool

PROTOCOLS = ("file", "root", "davs", "gsiftp", "srm")

_PREFIXES = {
    "root": "root://localhost:{}/",
    "roots": "roots://localhost:{}/",
    "davs": "davs://localhost:{}",
    "https": "https://localhost:{}",
    "gsiftp": "gsiftp://localhost:{}",
    "srm": "srm://localhost:{}/srm/managerv2?SFN=",
}


class Grid:
    """A context manager that runs the servers. Their settings and logs are under `folder`."""

    pki: Pki
    srm: Srm
    env: dict[str, str]
    small: Path

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).resolve()
        self.data = self.folder / "data"
        self._servers: dict[str, Server] = {}
        self._ports = Ports()
        self._cleanup = contextlib.ExitStack()

    def __enter__(self) -> Self:
        require_sandbox()
        try:
            self._start()
        except BaseException:
            self._cleanup.close()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    def url(self, protocol: str, path: str | Path = "") -> str:
        """The URL of `data / path`. For "apache", "nginx" and "rclone", it is a davs URL of that server."""
        if protocol in webdav.STOCK:
            below = (self.data / path).relative_to(self.data).parts
            return _PREFIXES["davs"].format(self.server(protocol).port) + quote("/" + "/".join(below))
        return self._url(protocol, self.data / path)

    def small_url(self, protocol: str, path: str | Path = "") -> str:
        """The URL of `small / path`, which is on the sandbox's small disk."""
        return self._url(protocol, self.small / path)

    def token_url(self, protocol: str, path: str | Path = "") -> str:
        """The URL of `data / path` on a server that accepts only tokens."""
        return _PREFIXES[protocol].format(self.server("token").port) + quote(str(self.data / path))

    def url_without_checksums(self, protocol: str, path: str | Path = "") -> str:
        """The URL of `data / path` on an xrootd that offers no checksums."""
        plain = self._on_demand("plain", partial(doors.xrootd, exports=[self.data], checksums=False))
        return _PREFIXES[protocol].format(plain.port) + quote(str(self.data / path))

    def third_party_url(self, protocol: str, path: str | Path = "", side: int = 0) -> str:
        """The URL of `data / path` on one of two xrootds that copy from each other."""
        server = self._on_demand(f"third-party-{side}", partial(doors.third_party_xrootd, data=self.data))
        return _PREFIXES[protocol].format(server.port) + quote(str(self.data / path))

    def tape_url(self, path: str | Path = "") -> str:
        """The root URL of `data / path` on an xrootd with tape. See `doors.tape_xrootd`."""
        server = self._on_demand("tape", partial(doors.tape_xrootd, data=self.data))
        return _PREFIXES["root"].format(server.port) + quote(str(self.data / path))

    def token(self, scopes: str | Iterable[str] = "read create modify", seconds: int = 3600) -> str:
        """A WLCG token. A scope is "storage.read:/a", with a path below `data`, or just "read".

        As the WLCG profile says, "create" allows a rename. Deleting needs "modify".
        """
        return self._issuer.token(scopes, seconds)

    def server(self, protocol: str) -> Server:
        """The process behind a protocol, or behind "token". root and davs share one."""
        if protocol == "token":
            return self._on_demand(protocol, partial(doors.token_xrootd, data=self.data, issuer=self._issuer))
        if protocol in webdav.STOCK:
            return self._on_demand(protocol, partial(webdav.STOCK[protocol], data=self.data))
        return self._servers[protocol]

    def _on_demand(self, name: str, make: Callable[[Path, int, Pki], Server]) -> Server:
        if name not in self._servers:
            self._launch(make(self.folder / name, self._ports.reserve(), self.pki), name)
        self._servers[name].start()
        return self._servers[name]

    @cached_property
    def _issuer(self) -> Issuer:
        return Issuer(self.folder / "issuer")

    def _url(self, protocol: str, path: Path) -> str:
        if protocol == "file":
            return f"file://{path}"
        return self._prefix(protocol) + quote(str(path))

    def _prefix(self, protocol: str) -> str:
        return _PREFIXES[protocol].format(self._servers[protocol].port)

    def _launch(self, server: Server, *names: str) -> None:
        self._servers |= dict.fromkeys(names, server)
        self._cleanup.callback(server.stop)
        server.launch()

    def _start(self) -> None:
        self.data.mkdir(parents=True, exist_ok=True)
        self.small = Path(tempfile.mkdtemp(dir=os.environ["SRMFLOW_SMALL_DISK"]))
        self._cleanup.callback(shutil.rmtree, self.small, ignore_errors=True)
        self._cleanup.enter_context(self._ports)
        self.pki = Pki(self.folder / "pki")
        exports = [self.data, self.small]

        xrootd = doors.xrootd(self.folder / "xrootd", self._ports.reserve(), self.pki, exports)
        self._launch(xrootd, "root", "roots", "davs", "https")
        self._launch(
            doors.gridftp(self.folder / "gridftp", self._ports.reserve(), self.pki, exports), "gsiftp"
        )
        turls = {protocol: self._prefix(protocol) for protocol in ("gsiftp", "root", "https")}
        self.srm = Srm(self.folder / "srm", self._ports, self.pki, exports, turls)
        self._launch(self.srm.server, "srm")

        self.env = self._client_env()
        for server in self._servers.values():
            server.start()

    def _client_env(self) -> dict[str, str]:
        settings = shutil.copytree(tool("conda/etc/gfal2.d"), self.folder / "gfal2.d")
        (settings / "bdii.conf").write_text("[BDII]\nENABLED=false\n")
        return {
            "X509_CERT_DIR": str(self.pki.certificates),
            "X509_USER_PROXY": str(self.pki.proxy()),
            "GFAL_CONFIG_DIR": str(settings),
            "GLOBUS_USAGE_OPTOUT": "1",
            "SRMFLOW_GFAL2_PYTHON": str(tool("conda/bin/python")),
        }
