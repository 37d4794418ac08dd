"""The Linux system calls behind the sandbox, which Python 3.11 does not wrap."""

import ctypes
import fcntl
import os
import signal
import socket
import struct
from pathlib import Path

_CLONE_NEWNS = 0x00020000
_CLONE_NEWUTS = 0x04000000
_CLONE_NEWUSER = 0x10000000
_CLONE_NEWPID = 0x20000000
_CLONE_NEWNET = 0x40000000
_MS_NOSUID_NODEV_NOEXEC = 0xE
_MS_BIND = 0x1000
_MS_REC = 0x4000
_MS_PRIVATE = 0x40000
_PR_SET_PDEATHSIG = 1
_SIOCSIFFLAGS = 0x8914
_SIOCSIFADDR = 0x8916
_IFF_UP = 1

_libc = ctypes.CDLL(None, use_errno=True)


def _check(result: int, action: str) -> None:
    if result:
        raise OSError(ctypes.get_errno(), f"cannot {action}: {os.strerror(ctypes.get_errno())}")


def _mount(source: str | Path, target: str | Path, kind: str = "", flags: int = 0, options: str = "") -> None:
    names = map(os.fsencode, (source, target, kind))
    _check(_libc.mount(*names, ctypes.c_ulong(flags), options.encode()), f"mount {target}")


def become_privileged() -> None:
    """Enter a user namespace as the same user, with the right to create the other namespaces."""
    uid, gid = os.getuid(), os.getgid()
    _check(_libc.unshare(_CLONE_NEWUSER), "create a user namespace (allow them, or run as root)")
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{uid} {uid} 1")
    Path("/proc/self/gid_map").write_text(f"{gid} {gid} 1")


def fork_init() -> int:
    """Like os.fork, but the child is process 1 of a new PID namespace and dies with its parent."""
    _check(_libc.unshare(_CLONE_NEWPID), "create a PID namespace")
    pid = os.fork()
    if pid == 0:
        _check(_libc.prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL)), "follow the parent")
    return pid


def isolate() -> None:
    """Take private mounts, a /proc to match, and a network that has only loopback."""
    _check(_libc.unshare(_CLONE_NEWNS | _CLONE_NEWNET | _CLONE_NEWUTS), "create namespaces")
    _mount("none", "/", flags=_MS_REC | _MS_PRIVATE)
    _mount("proc", "/proc", "proc", _MS_NOSUID_NODEV_NOEXEC)
    # The servers look up their own name, and no name server is in reach.
    socket.sethostname("localhost")
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
        # Slurm resolves names with AI_ADDRCONFIG, which finds none while 127.0.0.1 is the only address.
        second = struct.pack("16sH2x4s16x", b"lo:1", socket.AF_INET, socket.inet_aton("127.0.0.2"))
        fcntl.ioctl(handle, _SIOCSIFADDR, second)


def bind(source: Path, target: Path) -> None:
    _mount(source, target, flags=_MS_BIND | _MS_REC)


def mount_tmpfs(target: Path, size: int) -> None:
    _mount("tmpfs", target, "tmpfs", options=f"size={size},mode=1777")
