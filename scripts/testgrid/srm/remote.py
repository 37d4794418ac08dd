"""A test's handle on the SRM endpoint. A restart of the endpoint forgets all that was ordered here."""

import json
import os
import socket
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from testgrid.pki import Pki
from testgrid.server import Ports, Server


class Srm:
    def __init__(
        self, folder: Path, ports: Ports, pki: Pki, exports: Sequence[Path], turls: Mapping[str, str]
    ) -> None:
        self._data = exports[0]
        self._control_port = ports.reserve()
        port = ports.reserve()
        config = {
            "port": port,
            "control_port": self._control_port,
            "tls": [pki.host_cert, pki.host_key, pki.certificates],
            "exports": exports,
            "turls": turls,
        }
        folder.mkdir()
        (folder / "config.json").write_text(json.dumps(config, default=str))
        env = {
            "PYTHONPATH": str(Path(__file__).parents[2]),
            "PYTHONPYCACHEPREFIX": os.environ.get("PYTHONPYCACHEPREFIX", ""),
        }
        command = [sys.executable, "-m", "testgrid.srm", "config.json"]
        self.server = Server(command, env, port, folder / "log", ready="listening")

    def calls(self) -> Counter[str]:
        """SOAP calls since the last reset, by name: "Ls", "PrepareToPut" and so on."""
        return Counter(self._order("report")["calls"])

    def peak_concurrency(self) -> int:
        """The most calls that were being served at one time."""
        return int(self._order("report")["peak"])

    def peak_uploads(self) -> int:
        """The most uploads that were open at one time."""
        return int(self._order("report")["uploads"])

    def injected(self) -> Counter[str]:
        """How often each fault has fired."""
        return Counter(self._order("report")["injected"])

    def hung(self) -> list[str]:
        """The paths of the calls that have met a "hang", in order."""
        return list(self._order("report")["hung"])

    def reset(self) -> None:
        """Forget counts, faults, settings, tape and unfinished uploads, and drop the calls that hang."""
        self._order("reset")

    def configure(self, **changes: float | str | None) -> None:
        """Change the named fields of testgrid.srm.settings.Settings and keep the others."""
        self._order("configure", **changes)

    def inject(
        self,
        call: str | None = None,
        *,
        fault: str,
        path: str = "",
        times: int | None = 1,
        probability: float = 1.0,
    ) -> None:
        """Spoil a call (None: any) so many times (None: for ever), if it has a path that `path` finds.

        "SRM_..."     answer with that status and do nothing
        "count"       only count the call, for `injected`
        "hang"        never answer
        "drop"        close the connection and do nothing
        "lose-reply"  do the work, then close the connection
        "truncate"    halve the uploaded file at PutDone, and report success
        "corrupt"     change one of its bytes at PutDone, and report success
        """
        self._order("inject", call=call, fault=fault, path=path, times=times, probability=probability)

    def to_tape(
        self, path: str | Path, polls: int = 2, seconds: float | None = None, fail: bool = False
    ) -> None:
        """Make `data / path` NEARLINE. A recall takes `seconds` if that is given, and else `polls` polls."""
        self._order("to_tape", path=str(self._data / path), polls=polls, seconds=seconds, fail=fail)

    def _order(self, name: str, /, **arguments: object) -> dict[str, Any]:
        with socket.create_connection(("127.0.0.1", self._control_port), timeout=30) as connection:
            connection.sendall(json.dumps([name, arguments]).encode() + b"\n")
            with connection.makefile("rb") as stream:
                reply: dict[str, Any] = json.load(stream)
        if "error" in reply:
            raise ValueError(reply["error"])
        return reply
