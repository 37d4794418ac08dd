"""Runs the user's command. Nothing that it starts outlives it, or the worker."""

from __future__ import annotations

import errno
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Callable, NamedTuple

from srmflow.worker import streams
from srmflow.worker.causes import Failure
from srmflow.worker.descendants import guarded, signal_contained, signal_session, start_time
from srmflow.worker.memory_kills import memory_kills
from srmflow.worker.signals import PASSED_ON, Interrupted, handled, held_back
from srmflow.worker.writers import await_writers

_RSS_UNIT = 1 if sys.platform == "darwin" else 1024
GRACE = 20.0
"""Seconds between passing a signal on and SIGKILL."""
CHECKPOINT_GRACE = 600.0
"""The same, for a command that may be writing a checkpoint."""
_NEARLY_FULL = 1 << 18


@dataclass(frozen=True)
class Command:
    arguments: Sequence[str]
    folder: Path
    environment: Mapping[str, str | None] = field(default_factory=dict)
    """Changes to the worker's. None takes a variable away."""
    stdout: str = ""
    stderr: str = ""
    max_runtime: float | None = None
    logged: bool = False
    """The worker's own streams are a log. Under `wrap` they are the user's, and may carry data."""
    results: Sequence[str] = ()
    """Names as of outputs. A background process that writes to one of them is waited for."""
    checkpoint_status: int | None = None
    resumed: bool = False
    """`stdout` and `stderr` go on where they ended."""
    contained: bool = False
    """The first process is a container's runtime."""
    stdin: str = ""
    """A file that each start reads from its beginning. Without one, the command has the worker's input."""

    def variables(self) -> dict[str, str]:
        merged = {**os.environ, "PWD": str(self.folder), **self.environment}
        return {name: value for name, value in merged.items() if value is not None}


class Ending(NamedTuple):
    """How a command ended."""

    status: int
    """The exit code, or minus the signal."""
    timed_out: bool = False
    stderr: str = ""
    seconds: float = 0.0
    peak_memory: int = 0
    disk_full: bool = False
    memory_kill: bool = False
    """A process of the job was killed for want of memory meanwhile."""
    stdout: str = ""
    """Like `stderr`, only the end. Under `wrap` the worker does not see it, unless it goes to a file."""
    interruption: Interrupted | None = None
    """The worker was told to stop, and the command answered with a checkpoint. Save it, then raise this."""


Execute = Callable[[Command], Ending]


def execute(command: Command) -> Ending:
    kills = memory_kills()
    with ExitStack() as stack:
        names = filter(None, {command.stdout, command.stderr})
        files = {name: _open_log(stack, command.folder / name, command.resumed) for name in names}
        # A background process must not go on writing to the outputs.
        with guarded() as guard, ExitStack() as starting:
            if command.logged:
                for name, file in files.items():
                    ended, log = threading.Event(), streams.Log(2 if name == command.stderr else 1)
                    _in_thread(stack, streams.follow, command.folder / name, file.tell(), ended, log)
                    stack.callback(ended.set)
            started = time.monotonic()
            starting.enter_context(held_back())  # until a signal can be passed on to the command
            process = _start(command, files.get(command.stdout))
            guard(process.pid)
            began = start_time(process.pid)
            stdout, stderr = _carry_streams(stack, process, command, files.get(command.stderr))
            ending = _wait(process, command, starting.close)
            if ending.status == command.checkpoint_status or (ending.status == 0 and not ending.timed_out):
                await_writers(
                    process.pid,
                    began,
                    command.folder,
                    results=command.results,
                    stdout=command.stdout,
                    limit=command.max_runtime,
                )
            seconds = time.monotonic() - started
    printed = _end_of(command.folder / command.stdout) if command.stdout else stdout
    return ending._replace(
        stdout="" if b"\0" in printed else printed.decode(errors="replace"),
        stderr=stderr.decode(errors="replace"),
        seconds=seconds,
        disk_full=_is_full(command.folder),
        memory_kill=memory_kills() > kills,
    )


def _end_of(path: Path) -> bytes:
    with suppress(OSError), path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - streams.TAIL))
        return file.read(streams.TAIL)
    return b""


def _in_thread(stack: ExitStack, work: Callable[..., None], *arguments: object) -> None:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    stack.callback(thread.join, GRACE)  # a daemon that has left the session may keep a pipe open


def _carry_streams(
    stack: ExitStack, process: subprocess.Popen[bytes], command: Command, errors: IO[bytes] | None
) -> tuple[bytearray, bytearray]:
    """Start to pass on standard output and error. Returns their ends, which grow until `stack` closes."""

    def write_errors(block: bytes) -> None:
        with suppress(ValueError):  # the file is closed, and this is a daemon's
            streams.write_all(errors.fileno() if errors else 2, block)

    stdout, stderr = bytearray(), bytearray()
    sink = streams.Log(2) if command.logged and not errors else write_errors
    _in_thread(stack, streams.pump, process.stderr, sink, stderr)
    if process.stdout:
        _in_thread(stack, streams.pump, process.stdout, streams.Log(1), stdout)
    return stdout, stderr


def _is_full(folder: Path) -> bool:
    """Whether the folder's disk is nearly full. It tries a write, since only that notices a quota."""
    try:
        with tempfile.TemporaryFile(dir=folder) as probe:
            probe.write(bytes(_NEARLY_FULL))
    except OSError as error:
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    return False


def _open_log(stack: ExitStack, path: Path, resumed: bool) -> IO[bytes]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        return stack.enter_context(path.open("ab" if resumed else "wb"))
    except (IsADirectoryError, NotADirectoryError, FileExistsError) as error:
        raise Failure("usage", f"cannot send the payload's output to {path}: {error.strerror}") from None


def _start(command: Command, stdout: IO[bytes] | None) -> subprocess.Popen[bytes]:
    with open(command.stdin, "rb") if command.stdin else nullcontext() as stdin:
        try:
            return subprocess.Popen(
                command.arguments,
                cwd=command.folder,
                env=command.variables(),
                stdin=stdin,
                stdout=stdout or (subprocess.PIPE if command.logged else None),
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        except OSError as error:
            raise cannot_start(command, error) from None


def cannot_start(command: Command, error: OSError) -> Failure:
    program = command.arguments[0]
    return Failure("cannot-start", f"cannot start {program}: {_why_not(command.folder, program, error)}")


def _why_not(folder: Path, program: str, error: OSError) -> str:
    if isinstance(error, FileNotFoundError) and (folder / program).is_file():
        if "/" not in program:
            return f"it is not on PATH. Write ./{program}"
        with (folder / program).open("rb") as script:
            if script.readline(4096).endswith(b"\r\n"):
                return "it has Windows (CRLF) line ends"
        return "the interpreter that it names does not exist here"
    return error.strerror or str(error)


def _wait(process: subprocess.Popen[bytes], command: Command, ready: Callable[[], None]) -> Ending:
    ended, timed_out = threading.Event(), threading.Event()

    def tell(number: int) -> None:
        (signal_contained if command.contained else signal_session)(process.pid, number)

    def stop(number: int) -> None:
        tell(number)
        if not ended.wait(CHECKPOINT_GRACE if command.checkpoint_status else GRACE):
            signal_session(process.pid, signal.SIGKILL)

    def keep_time() -> None:
        if not ended.wait(command.max_runtime):
            timed_out.set()
            stop(signal.SIGTERM)

    threading.Thread(target=keep_time, daemon=True).start()
    try:
        with handled(PASSED_ON, tell):
            ready()
            status, peak_memory = _reap(process.pid)
    except Interrupted as interruption:
        threading.Thread(target=stop, args=(interruption.number,), daemon=True).start()
        if process.wait() != command.checkpoint_status:
            raise
        return Ending(process.returncode, interruption=interruption)
    finally:
        ended.set()
    process.returncode = os.waitstatus_to_exitcode(status)
    return Ending(process.returncode, timed_out.is_set(), peak_memory=peak_memory)


def _reap(pid: int) -> tuple[int, int]:
    """A process's wait status and peak memory.

    This polls, since of two signals in a row Linux may give both to another thread. Python handles them in
    the main thread alone, which nothing would then wake.
    """
    started = time.monotonic()
    while True:
        ended, status, usage = os.wait4(pid, os.WNOHANG)
        if ended:
            return status, usage.ru_maxrss * _RSS_UNIT
        time.sleep(min(0.0005 + (time.monotonic() - started) / 50, 0.2))


def in_words(status: int) -> str:
    """An exit status in words. A shell reports a signal that killed its child as 128 more."""
    if status < 0:
        return f"was killed by signal {-status} ({signal.strsignal(-status)})"
    if 128 < status < 160:
        return (
            f"exited with status {status}, as after signal {status - 128} ({signal.strsignal(status - 128)})"
        )
    return f"exited with status {status}"
