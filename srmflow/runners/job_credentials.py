"""What travels from the planner's environment to the jobs: credentials, and where to find the clients."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from srmflow.errors import SrmflowError
from srmflow.runners import credential_copies
from srmflow.storage import urls
from srmflow.storage.credentials import find_keys
from srmflow.storage.faults import REMEDIES, Fault
from srmflow.storage.s3_account import JOB_VARIABLE
from srmflow.tasks.spec import Spec
from srmflow.worker.software import APPTAINER_HINT, find_apptainer

_AS_THEY_ARE = ("SRMFLOW_PYTHON", "GLOBUS_USAGE_OPTOUT")
WEB_PROXY = ("https_proxy", "HTTPS_PROXY", "no_proxy", "NO_PROXY")
# `wrappers/srmflow-worker` adopts each of these only on a machine that has the path.
_HINTS = ("SRMFLOW_GFAL2_PYTHON", "SRMFLOW_GFAL2_SETUP", "X509_CERT_DIR", "GFAL_CONFIG_DIR")


@dataclass(frozen=True)
class JobCredentials:
    """The credentials and variables that each job takes along."""

    variables: Mapping[str, str]
    proxy: str = ""
    """The name of a file in the plan's folder, like `token` and the S3 `keys`."""
    token: str = ""
    keys: str = ""

    @property
    def files(self) -> dict[str, str]:
        """The credentials' files, by the variable that names each in a job."""
        files = {"X509_USER_PROXY": self.proxy, "BEARER_TOKEN_FILE": self.token, JOB_VARIABLE: self.keys}
        return {name: file for name, file in files.items() if file}

    def for_scripts(self, folder: Path) -> dict[str, str]:
        """The variables for srmflow's own scripts, to which a scheduler passes almost none of the user's."""
        variables = {name.removeprefix("SRMFLOW_HINT_"): value for name, value in self.variables.items()}
        variables |= {name: os.environ[name] for name in WEB_PROXY if name in os.environ}
        return variables | {name: str(folder / file) for name, file in self.files.items()}


def pack(spec: Spec, folder: Path, *, with_proxy: bool) -> JobCredentials:
    """Copies the credentials into the folder. `with_proxy`: a payload asks for it, whatever the storage."""
    variables = {name: os.environ.get(name, "") for name in _AS_THEY_ARE}
    variables |= {f"SRMFLOW_HINT_{name}": _hint(name) for name in _HINTS}
    if any(group.environment.container or group.environment.image for group in spec.groups):
        variables[APPTAINER_HINT] = find_apptainer() or ""
    variables = {name: value for name, value in variables.items() if value and value.isprintable()}
    wanted = {"proxy": with_proxy or uses_grid(spec), "token": uses_grid(spec), "keys": uses_s3(spec)}
    found = [one for one in credential_copies.usable() if wanted[one.kind]]
    copies = credential_copies.copy_into(folder, found)
    if with_proxy and "proxy" not in copies:
        raise SrmflowError(
            "`use_x509userproxy` is set, and there is no valid proxy", REMEDIES[Fault.CREDENTIAL]
        )
    if wanted["keys"] and "keys" not in copies:
        raise SrmflowError(find_keys().problem(), "Correct the AWS_* variables, or the file.")
    for kind, name in (("token", "BEARER_TOKEN_FILE"), ("keys", JOB_VARIABLE)):
        if kind in copies:
            variables[name] = copies[kind]
    return JobCredentials(variables, **copies)


def uses_grid(spec: Spec) -> bool:
    return any(re.match(r"(?!s3:)[^/]*://", place) and not urls.is_local(place) for place in _places(spec))


def uses_s3(spec: Spec) -> bool:
    return any(place[:5].lower() == "s3://" for place in _places(spec))


def _places(spec: Spec) -> Iterator[str]:
    yield from (spec.storage, spec.manifest, spec.fallback)
    yield from (source for group in spec.groups for item in group.inputs for source in item.sources)
    yield from (text for sample in spec.samples for text in sample.texts())


def _hint(name: str) -> str:
    value = os.environ.get(name, "")
    return os.path.abspath(value) if value and os.path.exists(value) else value
