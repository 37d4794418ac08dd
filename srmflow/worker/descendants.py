"""The processes of a payload's session. Its group is not enough: `timeout` and `mpirun` start their own."""

from __future__ import annotations

import os
import signal
import stat
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Callable, NamedTuple

# The second read fails only if the worker has died, even by SIGKILL. After the name, a process's
# status line has its state, parent, group and session.
_WATCHDOG = """
read -r session || exit
read -r _ && exit
kill -s KILL -- "-$session"
for process in /proc/[0-9]*; do
    read -r line <"$process/stat" || continue
    set -- ${line##*) }
    [ "$4" != "$session" ] || kill -s KILL -- "-$3"
done
"""


class Straggler(NamedTuple):
    """A process that is still there after the payload has ended."""

    name: str
    writes: list[Path]
    draining: bool
    """Its standard input is a pipe that nobody feeds any more, so it is about to finish."""


def _processes() -> Iterator[int]:
    """The ids of all processes. Without /proc, as on macOS, none: only the payload's group is reached."""
    if os.path.isdir("/proc"):
        yield from map(int, filter(str.isdigit, os.listdir("/proc")))


def _members(session: int) -> Iterator[int]:
    for process in _processes():
        with suppress(OSError):
            if os.getsid(process) == session:
                yield process


def start_time(process: int) -> int:
    """When a process started, in ticks of the system's clock. 0 if the system does not say."""
    with suppress(OSError), open(f"/proc/{process}/stat", "rb", buffering=0) as file:
        return int(file.read(4096).rpartition(b") ")[2].split()[19])
    return 0


def stragglers(session: int, began: int) -> list[Straggler]:
    """The processes of the session, and all of the user's since `began`, which may have left it."""
    found, user = [], os.getuid()
    for process in set(_processes()) - {os.getpid()}:
        with suppress(OSError):
            member = os.getsid(process) == session
            if member or (os.stat(f"/proc/{process}").st_uid == user and start_time(process) >= began):
                source, writes = _open_files(process)
                name = Path(f"/proc/{process}/comm").read_text(errors="replace").strip()
                found.append((name, writes, source if member else ""))
    if not found:
        return []
    fed = {file for _, writes, _ in found for file in writes} | {_open_files(os.getpid())[0]}
    return [
        Straggler(name, list(map(Path, writes)), source.startswith("pipe:") and source not in fed)
        for name, writes, source in found
    ]


def _open_files(process: int) -> tuple[str, list[str]]:
    """Its standard input, and what it has open for writing."""
    source, writes = "", []
    for link in Path(f"/proc/{process}/fd").iterdir():
        with suppress(OSError):
            if link.name == "0":
                source = os.readlink(link)
            elif link.lstat().st_mode & stat.S_IWUSR:
                writes.append(os.readlink(link))
    return source, writes


def signal_contained(runtime: int, number: int) -> None:
    """Signal a container's processes but not its runtime, which would pass the signal on again."""
    for process in set(_members(runtime)) - {runtime} or {runtime}:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(process, number)


def signal_session(session: int, number: int) -> None:
    groups = {session}
    for process in _members(session):
        with suppress(OSError):
            groups.add(os.getpgid(process))
    for group in groups:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(group, number)


@contextmanager
def guarded() -> Iterator[Callable[[int], None]]:
    """Gives a function that names one session, which then ends with the block or with this process."""
    script, pipe, nowhere = ["/bin/sh", "-c", _WATCHDOG], subprocess.PIPE, subprocess.DEVNULL
    watchdog = subprocess.Popen(script, bufsize=0, stdin=pipe, stderr=nowhere, start_new_session=True)

    def tell(line: bytes) -> None:
        assert watchdog.stdin
        with suppress(BrokenPipeError):  # a scheduler may signal every process of a job
            watchdog.stdin.write(line)

    def guard(session: int) -> None:
        ending.callback(tell, b"\n")
        ending.callback(signal_session, session, signal.SIGKILL)
        tell(b"%d\n" % session)

    with watchdog, ExitStack() as ending:
        yield guard
