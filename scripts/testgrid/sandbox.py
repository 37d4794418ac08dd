"""The body of scripts/sandbox.

The command has a loopback network and nothing else, and every process that it starts ends with it.
Started by root, it runs as "nobody". Its environment has none of the caller's grid credentials, and:

    PATH                 the virtual environment first
    PYTHONPATH           the checkout and its scripts folder
    PYTHONPYCACHEPREFIX  a cache that outlives the sandbox
    SRMFLOW_TOOLS        the folder of scripts/setup
    SRMFLOW_SANDBOX      a fresh folder, removed at the end unless SRMFLOW_KEEP=1
    HOME, TMPDIR         folders inside it
    SRMFLOW_SMALL_DISK   a file system of 8 MiB
"""

import contextlib
import os
import pwd
import shutil
import signal
import stat
import sys
import tempfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from testgrid import namespaces
from testgrid.tools import tools_folder

_CHECKOUT = Path(__file__).resolve().parents[2]
_SMALL_DISK_BYTES = 8 << 20
_CALLERS_OWN = ("X509_", "BEARER_TOKEN", "XDG_", "CONDOR_", "_CONDOR_", "GFAL_", "XRD_", "AWS_", "PYTHONHOME")
_WATCHED = {signal.SIGCHLD, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM}
_SI_KERNEL = 0x80


def main(command: list[str]) -> int:
    user = pwd.getpwnam("nobody") if os.getuid() == 0 else pwd.getpwuid(os.getuid())
    signal.pthread_sigmask(signal.SIG_BLOCK, _WATCHED)
    if os.getuid() != 0:
        namespaces.become_privileged()
    folder = Path(tempfile.mkdtemp(prefix="srmflow-", dir="/var/tmp"))
    try:
        init = namespaces.fork_init()
        if init == 0:
            _exit_with(lambda: _init(command, folder, user))
        return _supervise(init)
    finally:
        if os.environ.get("SRMFLOW_KEEP") == "1":
            print(f"sandbox: kept {folder}", file=sys.stderr)
        else:
            shutil.rmtree(folder)


def _exit_with(body: Callable[[], int]) -> NoReturn:
    """End a forked process without unwinding into its parent's clean-up."""
    status = 127
    try:
        status = body()
    except Exception as error:
        print(f"sandbox: {error}", file=sys.stderr, flush=True)
    finally:
        os._exit(status)


def _supervise(child: int) -> int:
    """Pass signals on and reap orphans until the child ends. Return its status as a shell would."""
    while True:
        info = signal.sigwaitinfo(_WATCHED)
        if info.si_signo != signal.SIGCHLD:
            # What the terminal sends has reached the whole process group already.
            if info.si_code != _SI_KERNEL:
                os.kill(child, info.si_signo)
            continue
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == child:
                status = os.waitstatus_to_exitcode(ended[1])
                return status if status >= 0 else 128 - status


def _init(command: list[str], folder: Path, user: pwd.struct_passwd) -> int:
    namespaces.isolate()
    os.umask(0o022)
    cache = (tools_folder() if os.access(tools_folder(), os.W_OK) else folder) / "pycache"
    for path in (folder, folder / "home", folder / "tmp", folder / "small", cache):
        path.mkdir(exist_ok=True)
        if os.getuid() == 0:
            os.chown(path, user.pw_uid, user.pw_gid, follow_symlinks=False)
    namespaces.mount_tmpfs(folder / "small", _SMALL_DISK_BYTES)
    # xrootd looks its peers up by their address in IPv6's form. No certificate has the second name.
    (folder / "hosts").write_text("127.0.0.1 localhost misnamed.example.org\n::ffff:127.0.0.1 localhost\n")
    namespaces.bind(folder / "hosts", Path("/etc/hosts"))
    checkout = _expose_checkout(folder, user) if os.getuid() == 0 else _CHECKOUT
    child = os.fork()
    if child == 0:
        _exit_with(lambda: _execute(command, folder, checkout, cache, user))
    return _supervise(child)


def _expose_checkout(folder: Path, user: pwd.struct_passwd) -> Path:
    """Put the checkout where the user can read it, under a steady name that keeps the cache valid."""
    source = _CHECKOUT
    if not all(path.stat().st_mode & stat.S_IROTH for path in (source, source / "pyproject.toml")):
        source = shutil.copytree(_CHECKOUT, folder / "checkout", symlinks=True)
        for path in (source, *source.rglob("*")):
            os.chown(path, user.pw_uid, user.pw_gid, follow_symlinks=False)
    target = tools_folder() / "checkouts" / f"{zlib.crc32(bytes(_CHECKOUT)):08x}"
    target.mkdir(parents=True, exist_ok=True)
    namespaces.bind(source, target)
    return target


def _execute(command: list[str], folder: Path, checkout: Path, cache: Path, user: pwd.struct_passwd) -> int:
    if os.getuid() == 0:
        _share_pipes(user)
        os.setgroups([])
        os.setgid(user.pw_gid)
        os.setuid(user.pw_uid)
    programs = tools_folder() / "venv/bin"
    if not os.access(programs / "python", os.X_OK):
        raise PermissionError(f"{user.pw_name} cannot reach {programs}/python or the Python that it links to")
    os.chdir(checkout)
    env = {name: value for name, value in os.environ.items() if not name.startswith(_CALLERS_OWN)}
    env = {name: value for name, value in env.items() if not name.lower().endswith(("s_proxy", "no_proxy"))}
    env |= {
        "PATH": os.pathsep.join([str(programs), *(p for p in os.get_exec_path() if os.access(p, os.X_OK))]),
        "PWD": str(checkout),
        "USER": user.pw_name,
        "LOGNAME": user.pw_name,
        "HOME": str(folder / "home"),
        "TMPDIR": str(folder / "tmp"),
        "PYTHONPATH": f"{checkout}{os.pathsep}{checkout / 'scripts'}",
        "PYTHONPYCACHEPREFIX": str(cache),
        "SRMFLOW_SANDBOX": str(folder),
        "SRMFLOW_SMALL_DISK": str(folder / "small"),
    }
    env.pop("PYTHONDONTWRITEBYTECODE", None)  # or the cache stays empty, and even the stdlib is recompiled
    program = shutil.which(command[0], path=env["PATH"])
    if program is None:
        raise FileNotFoundError(f"{command[0]}: command not found")
    # Python ignores the first two, and a shell's background job the rest. That would outlast the exec.
    for number in (signal.SIGPIPE, signal.SIGXFSZ, *_WATCHED):
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _WATCHED)
    os.execve(program, command, env)


def _share_pipes(user: pwd.struct_passwd) -> None:
    """Let the user open /dev/stdout and its kin when they are root's anonymous pipes."""
    for descriptor in range(3):
        with contextlib.suppress(FileNotFoundError):
            if os.readlink(f"/proc/self/fd/{descriptor}").startswith("pipe:"):
                os.fchown(descriptor, user.pw_uid, user.pw_gid)


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except OSError as failure:
        sys.exit(f"sandbox: {failure}")
