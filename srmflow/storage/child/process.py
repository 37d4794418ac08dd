"""One child process and its pipes. Nothing here blocks its caller except `read` and `wait_for_greeting`."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import pkgutil
import queue
import signal
import subprocess
import threading
from collections import deque
from typing import IO, Any, NamedTuple, cast

from srmflow.storage.child.launch import Launch

_GREETING = b"srmflow: the bindings are ready\n"
_REAP_SECONDS = 5


class Reply(NamedTuple):
    kind: str
    value: Any
    data: bytes = b""


class Process:
    def __init__(self, launch: Launch) -> None:
        """Raises OSError if the program cannot be run."""
        program = _program(launch.package)
        self._lock = threading.RLock()
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._last_lines: deque[bytes] = deque(maxlen=3)
        self._popen, self._lifeline = _spawn(launch)
        self._stdout = cast(IO[bytes], self._popen.stdout)
        self._outbox.put(b"%d\n%b" % (len(program), program))
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()
        threading.Thread(target=self._write, daemon=True).start()

    def wait_for_greeting(self) -> bool:
        return _GREETING in self._stdout

    def send(self, request: list[Any]) -> None:
        self._outbox.put(json.dumps(request).encode() + b"\n")

    def read(self) -> tuple[int, Reply] | None:
        """The next reply and its request's number, or None once the child has ended."""
        try:
            number, kind, value, length = json.loads(self._stdout.readline())
        except ValueError:
            return None
        data = self._stdout.read(length)
        return (number, Reply(kind, value, data)) if len(data) == length else None

    def kill(self) -> None:
        with self._lock:
            if self._popen.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(self._popen.pid, signal.SIGKILL)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self._popen.wait(_REAP_SECONDS)

    def finish(self) -> tuple[int | None, list[str]]:
        """For the thread that reads: release everything, and return the exit status and the last output."""
        self.kill()
        self._outbox.put(None)
        self._stdout.close()
        os.close(self._lifeline)
        self._listener.join(_REAP_SECONDS)
        return self._popen.returncode, [
            line.decode(errors="replace").strip() for line in list(self._last_lines)
        ]

    def _write(self) -> None:
        with contextlib.suppress(BrokenPipeError), cast(IO[bytes], self._popen.stdin) as stdin:
            while (data := self._outbox.get()) is not None:
                stdin.write(data)
                stdin.flush()

    def _listen(self) -> None:
        with cast(IO[bytes], self._popen.stderr) as stderr:
            self._last_lines.extend(line for line in stderr if line.strip())


def _program(package: str) -> bytes:
    parts = (pkgutil.get_data("srmflow.storage", name) for name in ("child/server.py", f"{package}/calls.py"))
    return b"".join(part or b"" for part in parts) + b"\nserve(Client, describe)\n"


def _spawn(launch: Launch) -> tuple[subprocess.Popen[bytes], int]:
    """Start the child with a lifeline: a pipe at whose closing the kernel kills the child's process group.

    That needs no code to run on either side, so it holds after a SIGKILL here and during a stuck call there.
    The parent-death signal would not do, because it fires when the starting *thread* ends.
    """
    theirs, ours = os.pipe()
    try:
        pipe = subprocess.PIPE
        popen = subprocess.Popen(
            launch.command,
            env=launch.env,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            pass_fds=[theirs],
            start_new_session=True,
        )
        with contextlib.suppress(OSError, AttributeError):  # off Linux, the end of its input must do
            fcntl.fcntl(theirs, fcntl.F_SETOWN, -popen.pid)
            fcntl.fcntl(theirs, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(theirs, fcntl.F_SETFL, os.O_ASYNC)
    except BaseException:
        os.close(ours)
        raise
    finally:
        os.close(theirs)
    return popen, ours
