"""An xrootd redirector with two data servers, for root and davs."""

import contextlib
import time
from pathlib import Path

from testgrid import doors
from testgrid.pki import Pki
from testgrid.server import Ports, Server
from testgrid.tools import EquipmentError, tool

EXPORT = "/store"


class Cluster(contextlib.ExitStack):
    """A context manager. `disks` holds the folder behind `EXPORT` on each data server."""

    def __init__(self, folder: Path, pki: Pki, *, shared: bool = False) -> None:
        """With `shared`, both servers export one file system."""
        super().__init__()
        self._folder, self._pki, self._shared = folder, pki, shared
        self.disks = [folder / ("disk" if shared else f"disk-{name}") / EXPORT[1:] for name in "ab"]

    def __enter__(self) -> "Cluster":
        with contextlib.ExitStack() as undo:
            undo.callback(self.close)
            self._start()
            undo.pop_all()
        return self

    def url(self, protocol: str, path: str = "") -> str:
        return f"{protocol}://localhost:{self._port}{'/' * protocol.startswith('root')}{EXPORT}/{path}"

    def _start(self) -> None:
        ports = self.enter_context(Ports())
        self._port, meeting = ports.reserve(), ports.reserve()
        common = [
            f"all.manager localhost:{meeting}",
            "cms.delay startup 1 servers 2 lookup 1",  # a miss would cost 5 s
            "cms.space min 10m 10m",
            "cms.dfs lookup distrib mdhold 0 redirect immed" * self._shared,
        ]
        for disk in self.disks:
            disk.mkdir(parents=True, exist_ok=True)
        manager = self._node("manager", self._port, ["all.role manager", "http.desthttps yes", *common])
        for name, disk in zip("ab", self.disks, strict=True):
            self._node(name, ports.reserve(), ["all.role server", f"oss.localroot {disk.parent}", *common])
        deadline = time.monotonic() + 90
        while "service enabled" not in (log := manager.log.read_text(errors="replace")):
            if time.monotonic() > deadline:
                raise EquipmentError(f"the cluster did not form; {manager.log} ends with:\n{log[-3000:]}")
            time.sleep(0.05)

    def _node(self, name: str, port: int, lines: list[str]) -> Server:
        """Start its xrootd and its cmsd, and return the latter."""
        folder = self._folder / name
        xrootd = doors.xrootd(folder, port, self._pki, [Path(EXPORT)], more=lines)
        command = [tool("conda/bin/cmsd"), Path("-c"), folder / "config"]
        cmsd = Server(command, {}, port, folder / "cmsd.log", ready="phase 2 ")
        for server in (cmsd, xrootd):
            self.callback(server.stop)
            server.launch()
        if name == "manager":
            cmsd.start()
        else:
            xrootd.start()
        return cmsd
