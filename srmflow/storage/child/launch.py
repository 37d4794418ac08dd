"""The ways to start a child, best first: which interpreter, in which environment."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from srmflow.storage.backend import CHECKSUM_TIMEOUTS
from srmflow.storage.credentials import Credential
from srmflow.storage.settings import Transfer

_LOADER_VARIABLES = ("PYTHONHOME", "PYTHONPATH", "LD_LIBRARY_PATH", "LD_PRELOAD")
# Setup scripts often end with a harmless failure, so only a missing one is an error.
_SOURCE_SETUP = """
srmflow_setup=$1 srmflow_python=$2 srmflow_program=$3; set --
[ -f "$srmflow_setup" ] && [ -r "$srmflow_setup" ] || { echo "cannot read $srmflow_setup" >&2; exit 1; }
. "$srmflow_setup" </dev/null >&2
[ -z "${SRMFLOW_NO_TOKEN-}" ] || unset BEARER_TOKEN BEARER_TOKEN_FILE
exec "$srmflow_python" -c "$srmflow_program"
"""
# The program arrives on standard input. The current folder, which may hold anything, leaves the path.
_BOOTSTRAP = (
    "import sys; sys.path[:] = filter(None, sys.path); srmflow_child = sys.stdin.buffer; "
    "exec(srmflow_child.read(int(srmflow_child.readline())))"
)


@dataclass(frozen=True)
class Launch:
    package: str
    """Its module `calls` is the child's program, together with `server.py`."""
    python: str
    setup: str
    env: Mapping[str, str] = field(repr=False, compare=False)
    inherits: bool
    """Whether the variables that steer Python and the dynamic loader are kept."""

    @property
    def command(self) -> list[str]:
        if self.setup:
            return ["bash", "-c", _SOURCE_SETUP, "bash", os.path.abspath(self.setup), self.python, _BOOTSTRAP]
        return [self.python, "-c", _BOOTSTRAP]


def launches(
    package: str,
    settings: Transfer,
    environ: Mapping[str, str],
    offered: Sequence[Credential],
    *,
    token: bool = True,
) -> list[Launch]:
    """The ways to try. Loader variables may be a payload's or lead to the bindings, so both are tried."""
    setup = environ.get("SRMFLOW_GFAL2_SETUP") or settings.gfal2_setup
    chosen = environ.get("SRMFLOW_GFAL2_PYTHON") or settings.gfal2_python
    usual = ["python3", sys.executable] if setup else [sys.executable, "python3"]
    pythons = list(dict.fromkeys(filter(None, [*usual, chosen, "/usr/bin/python3"])))
    if chosen and package == "gfal":
        pythons = [chosen]

    inherited = {**_tuning(settings.timeout), **_with_credentials(environ, offered)}
    if settings.verify == "size":  # nothing else would notice a spoiled upload
        inherited.setdefault("XRD_CPUSEPGWRTRD", "1")
    if not token:  # nor one that the setup script exports
        inherited["SRMFLOW_NO_TOKEN"] = "1"
    clean = {name: value for name, value in inherited.items() if name not in _LOADER_VARIABLES}
    ways = [False] if clean == inherited else [False, True]
    if "GFAL_PLUGIN_DIR" in environ and not setup:  # the mark of a sourced grid environment
        ways.reverse()
    return [
        Launch(package, python, setup, inherited if way else clean, way) for python in pythons for way in ways
    ]


def own_timeout(seconds: float) -> int:
    """The timeout to give the bindings: a little before the deadline, so that nothing need be killed."""
    return max(1, int(seconds * 0.9))


def _tuning(timeout: float) -> dict[str, str]:
    """The variables that set XRootD's timeouts. Its library, also under gfal2, reads them once."""
    longest = min(own_timeout(timeout * CHECKSUM_TIMEOUTS), 65535)
    values = {
        "XRD_CONNECTIONWINDOW": min(own_timeout(timeout), 60),
        "XRD_CONNECTIONRETRY": 1,
        "XRD_STREAMERRORWINDOW": 0,  # or one failed connection is remembered for half an hour
        "XRD_REQUESTTIMEOUT": longest,
        "XRD_STREAMTIMEOUT": longest,
        "XRD_TIMEOUTRESOLUTION": 1,
        "XRD_CPCHUNKSIZE": 1 << 20,
        "MALLOC_ARENA_MAX": 2,
    }
    return {name: str(value) for name, value in values.items()}


def _with_credentials(environ: Mapping[str, str], offered: Sequence[Credential]) -> dict[str, str]:
    replaced = ("X509_USER_PROXY", "BEARER_TOKEN", "BEARER_TOKEN_FILE")
    env = {name: value for name, value in environ.items() if name not in replaced}
    for credential in offered:
        if credential.kind == "proxy":
            env["X509_USER_PROXY"] = str(credential.path)
        elif not credential.defect:
            env["BEARER_TOKEN"] = credential.content
    return env
