"""Writes `batch.env`, which gives `wrappers/srmflow-batch` what it needs of the submitter's shell."""

import json
import os
import re
import shlex
import sys
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path

from srmflow.campaign.model import Campaign
from srmflow.campaign.variable_kinds import WHERE_SOFTWARE_IS
from srmflow.runners import shell_variables
from srmflow.runners.job_credentials import JobCredentials
from srmflow.storage.atomic_write import atomic_write
from srmflow.storage.credentials import OWN_ONLY
from srmflow.worker.outcome import CheckResult

SETTINGS = "batch.env"
"""It is deleted when the round ends, since the address of a proxy may hold a password."""
_WHERE_THE_SCHEDULER_IS = (
    "SLURM_CONF",
    "SLURM_CONF_SERVER",
    "SLURM_CLUSTERS",
    "PBS_CONF_FILE",
    "PBS_DEFAULT",
)
_HOW_TO_REACH_HOSTS = re.compile(r"SSL_CERT_(FILE|DIR)|(?i:(https?|no|all)_proxy)")
_NO_STEWARD = CheckResult(
    "scheduler",
    "failure",
    f"the nodes cannot run srmflow with {sys.executable}, and they need it to follow the jobs",
    "Install srmflow in a folder that the nodes share.",
)


def write_settings(
    draft: Path, folder: Path, credentials: JobCredentials, campaign: Campaign, *, trial: bool
) -> None:
    scratch = os.path.expanduser(campaign.submit.scratch)
    if scratch and not scratch.startswith("$"):
        scratch = str(campaign.file.parent / scratch)
    copies = {name: str(folder / file) for name, file in credentials.files.items()}
    for_all = {
        **{name: value for name, value in os.environ.items() if _goes_to_jobs(name)},
        "SRMFLOW_PYTHON": sys.executable,
        **credentials.variables,
        **copies,
        **({OWN_ONLY: "1"} if credentials.proxy or credentials.token else {}),
    }
    for_steward = {**credentials.for_scripts(folder), "PYTHONPYCACHEPREFIX": sys.pycache_prefix or ""}
    own = {
        "python": sys.executable,
        "library": str(Path(__file__).parents[3]),
        "trial": json.dumps(asdict(_NO_STEWARD)) if trial else "",
    }
    lines = [
        *_assignments(for_all, "export "),
        *_assignments(own),
        f"scratch={_expanded_on_the_node(scratch)}"
        if scratch
        else "scratch=${SLURM_TMPDIR:-${TMPDIR:-/tmp}}",
        "for_steward() {",
        *_assignments(for_steward, "    export "),
        "}",
    ]
    atomic_write(draft / SETTINGS, "\n".join(lines) + "\n", mode=0o600)


def _goes_to_jobs(name: str) -> bool:
    """Whether jobs get this variable of the shell. Bash's exported functions stay behind."""
    is_wanted = WHERE_SOFTWARE_IS.fullmatch(name) or _HOW_TO_REACH_HOSTS.fullmatch(name)
    return name in _WHERE_THE_SCHEDULER_IS or bool(is_wanted and name.isidentifier())


def _assignments(values: Mapping[str, str], prefix: str = "") -> Iterator[str]:
    return (f"{prefix}{name}={shlex.quote(value)}" for name, value in values.items())


def _expanded_on_the_node(path: str) -> str:
    """The path as a shell word. A variable that the job lacks has the value that it has here."""
    word, end = "", 0
    for found in shell_variables.IN_A_PATH.finditer(path):
        name = found[1] or found[2]
        here = os.environ.get(name) or f"{os.devnull}/{name} is not set"  # which no job can make
        word += f"{shlex.quote(path[end : found.start()])}${{{name}:-{shlex.quote(here)}}}"
        end = found.end()
    return word + shlex.quote(path[end:])
