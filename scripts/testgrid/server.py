"""A server process that a test can freeze, kill and start again."""

import contextlib
import os
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from testgrid.tools import EquipmentError

_START_SECONDS = 60
_CRASHES = (signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS)


class Ports(contextlib.ExitStack):
    """Free ports that stay reserved until close(), so that a stopped server finds its own again."""

    def reserve(self) -> int:
        # A bound socket that never listens keeps others away. Servers get past it with SO_REUSEADDR.
        holder = self.enter_context(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        return int(holder.getsockname()[1])


class Server:
    """Every method covers the server's children too, and does nothing if its work is done."""

    def __init__(
        self, command: Sequence[str | Path], env: Mapping[str, str], port: int, log: Path, ready: str = ""
    ) -> None:
        """`ready` is what the server logs once it has started, if an open port does not prove that."""
        self.port = port
        self.log = log
        self._command = command
        self._env = {"PATH": "/usr/bin:/bin", "HOME": str(log.parent), **env}
        self._ready = ready.encode()
        self._log_start = 0
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.RLock()

    def launch(self) -> None:
        """Start without waiting."""
        with self._lock, self.log.open("ab") as log:
            if self._process is not None:
                return
            self._log_start = log.tell()
            self._process = subprocess.Popen(
                self._command,
                env=self._env,
                cwd=self.log.parent,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
            threading.Thread(target=self._revive, args=(self._process,), daemon=True).start()

    def _revive(self, process: subprocess.Popen[bytes]) -> None:
        """As a site's service manager does. xrootd now and then crashes over a checksum by HTTPS."""
        with contextlib.suppress(ChildProcessError):
            ended = os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
            with self._lock:
                killed = ended and ended.si_code != os.CLD_EXITED and ended.si_status
                if killed in _CRASHES and self._process is process:
                    self.stop()
                    self.launch()

    def start(self) -> None:
        self.launch()
        assert self._process is not None
        deadline = time.monotonic() + _START_SECONDS
        while not self._is_ready():
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.stop()
                tail = self.log.read_text(errors="replace")[-3000:]
                raise EquipmentError(f"{self._command[0]} did not start; {self.log} ends with:\n{tail}")
            time.sleep(0.02)

    def stop(self) -> None:
        """Kill the server, as a crash would. Connections are then refused."""
        with self._lock:
            if self._process is not None:
                self._signal(signal.SIGKILL)
                self._process.wait()
                self._process = None

    def pause(self) -> None:
        """Freeze the server. Connections are accepted and never answered."""
        if self._process is not None:
            self._signal(signal.SIGSTOP)
            os.waitid(os.P_PID, self._process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)

    def crash(self) -> None:
        """It comes back by itself."""
        self._signal(signal.SIGABRT)

    def resume(self) -> None:
        self._signal(signal.SIGCONT)

    def _signal(self, number: signal.Signals) -> None:
        if self._process is not None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, number)

    def _is_ready(self) -> bool:
        if self._ready:
            return self._ready in self.log.read_bytes()[self._log_start :]
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
