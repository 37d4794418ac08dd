"""A real Rucio server on SQLite, with no daemons. Its catalogue names files on the grid's WebDAV servers."""

import configparser
import contextlib
import os
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self
from unittest import mock

from testgrid.grid import Grid
from testgrid.server import Ports, Server
from testgrid.tools import require_sandbox, tool

SCOPE = "user.tester"
SITES = {"FIRST_DISK": "apache", "SECOND_DISK": "nginx"}
"""Each storage element, and the server behind it."""
_SERVE = """
import sys
from rucio.db.sqla import models, session, util

models.register_models(session.get_engine())
util.create_base_vo()
util.create_root_account()
from rucio.web.rest.flaskapi.v1.main import application

application.run("127.0.0.1", int(sys.argv[1]), load_dotenv=False, ssl_context=tuple(sys.argv[2:]))
"""


class Rucio(contextlib.ExitStack):
    """A context manager. `env` has the settings of Rucio's client."""

    def __init__(self, folder: Path, grid: Grid) -> None:
        super().__init__()
        self._folder, self._grid = folder, grid

    def __enter__(self) -> Self:
        require_sandbox()
        port, pki = self.enter_context(Ports()).reserve(), self._grid.pki
        self.env = {"RUCIO_CONFIG": str(self._write_config(port))}
        command: list[str | Path] = [tool("rucio/bin/python"), "-c", _SERVE, str(port)]
        self.server = Server([*command, pki.host_cert, pki.host_key], self.env, port, self._folder / "log")
        self.callback(self.server.stop)
        self.server.start()
        with mock.patch.dict(os.environ, self.env):
            from rucio.client import Client

            self.client: Any = Client(ca_cert=str(pki.folder / "ca.pem"))
        self.client.add_scope("root", SCOPE)
        for site, server in SITES.items():
            self._add_site(site, server)
        return self

    def add_dataset(self, name: str, files: Mapping[str, bytes], sites: Sequence[str] = tuple(SITES)) -> str:
        """Make it if it is new, and add these files with a replica at each site. Returns its full name."""
        from rucio.common.exception import DataIdentifierAlreadyExists

        with contextlib.suppress(DataIdentifierAlreadyExists):
            self.client.add_dataset(SCOPE, name)
        if not files:
            return f"{SCOPE}:{name}"
        for site in sites:
            replicas = []
            for file, data in files.items():
                (path := self.replica(site, file)).parent.mkdir(exist_ok=True)
                path.write_bytes(data)
                content = {"bytes": len(data), "adler32": f"{zlib.adler32(data):08x}"}
                replicas.append(
                    {"scope": SCOPE, "name": file, "pfn": self._grid.url(SITES[site], path), **content}
                )
            self.client.add_replicas(site, replicas)
        self.client.attach_dids(SCOPE, name, [{"scope": SCOPE, "name": file} for file in files])
        return f"{SCOPE}:{name}"

    def replica(self, site: str, file: str) -> Path:
        return self._grid.data / site / file

    def _add_site(self, site: str, server: str) -> None:
        self.client.add_rse(site, deterministic=False)
        rights = {"read": 1, "write": 1, "delete": 1}
        address = {"scheme": "davs", "hostname": "localhost", "port": self._grid.server(server).port}
        handling = {"impl": "rucio.rse.protocols.webdav.Default", "domains": {"lan": rights, "wan": rights}}
        self.client.add_protocol(site, {**address, "prefix": f"/{site}/", **handling})

    def _write_config(self, port: int) -> Path:
        """It names no host for metrics or traces, so Rucio sends none."""
        password, url = os.urandom(12).hex(), f"https://localhost:{port}"
        sections = {
            "common": {"loglevel": "WARNING"},
            "database": {"default": f"sqlite:///{self._folder}/catalogue"},
            "bootstrap": {"userpass_identity": "tester", "userpass_pwd": password}
            | dict.fromkeys(("x509_identity", "gss_identity", "ssh_identity"), ""),
            "client": {"rucio_host": url, "auth_host": url, "account": "root", "auth_type": "userpass"}
            | {"username": "tester", "password": password, "auth_token_file_path": f"{self._folder}/token"},
        }
        config = configparser.ConfigParser()
        config.read_dict(sections)
        with (self._folder / "rucio.cfg").open("w") as file:
            config.write(file)
        return self._folder / "rucio.cfg"
