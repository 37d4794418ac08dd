"""What travels from the planner's environment to the jobs: credentials, and where to find the clients."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from srmflow.storage import credentials, urls
from srmflow.tasks.spec import Spec

_PROXY = "srmflow-proxy"
_TOKEN = "srmflow-token"
_AS_THEY_ARE = ("SRMFLOW_PYTHON", "GLOBUS_USAGE_OPTOUT")
# `wrappers/srmflow-worker` adopts each of these only on a machine that has the path.
_HINTS = ("SRMFLOW_GFAL2_PYTHON", "SRMFLOW_GFAL2_SETUP", "X509_CERT_DIR", "GFAL_CONFIG_DIR")


@dataclass(frozen=True)
class Luggage:
    variables: Mapping[str, str]
    proxy: str = ""
    """A file in the plan's folder, as is `token`."""
    token: str = ""

    def at_home(self, folder: Path) -> dict[str, str]:
        """The variables for DAGMan's scripts, to which it passes almost none of the submitter's."""
        files = {"X509_USER_PROXY": self.proxy, "BEARER_TOKEN_FILE": self.token}
        variables = {name.removeprefix("SRMFLOW_HINT_"): value for name, value in self.variables.items()}
        return variables | {name: str(folder / file) for name, file in files.items() if file}


def pack(spec: Spec, folder: Path) -> Luggage:
    """Credentials are linked into the folder, so that later jobs get one that was renewed meanwhile."""
    variables = {name: os.environ.get(name, "") for name in _AS_THEY_ARE}
    variables |= {f"SRMFLOW_HINT_{name}": _hint(name) for name in _HINTS}
    variables = {name: value for name, value in variables.items() if value and value.isprintable()}
    if not uses_grid(spec):
        return Luggage(variables)
    proxy, token = _pack_proxy(folder), _pack_token(folder)
    return Luggage(variables | ({"BEARER_TOKEN_FILE": token} if token else {}), proxy, token)


def uses_grid(spec: Spec) -> bool:
    return any(re.match(r"[^/]*://", place) and not urls.is_local(place) for place in _places(spec))


def _places(spec: Spec) -> Iterator[str]:
    yield from (spec.storage, spec.manifest)
    yield from (source for group in spec.groups for item in group.inputs for source in item.sources)
    yield from (value for values in spec.matrix.values() for value in values)
    yield from (value for member in spec.members for value in member.values())


def _hint(name: str) -> str:
    value = os.environ.get(name, "")
    return os.path.abspath(value) if value and os.path.exists(value) else value


def _pack_proxy(folder: Path) -> str:
    proxy = credentials.find_proxy()
    if proxy is None:
        return ""
    (folder / _PROXY).symlink_to(proxy)
    return _PROXY


def _pack_token(folder: Path) -> str:
    token = credentials.find_token()
    if token is None or token.problem():
        return ""
    if token.path:
        (folder / _TOKEN).symlink_to(token.path)
    else:
        (folder / _TOKEN).touch(mode=0o600)
        (folder / _TOKEN).write_text(token.content + "\n")
    return _TOKEN
