"""One version of the code of the events or of a step: its settings and its files."""

import shlex
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from srmflow.campaign import shipping
from srmflow.campaign.model import Campaign
from srmflow.campaign.software import sha256
from srmflow.manifest.formats import FORMATS
from srmflow.tasks.spec import Group

SUBMIT = "submit command "
"""Starts the names of the settings that come from `[condor]`."""
VARIABLE = "variable "
_GIVEN_TO_THE_JOB = ("environment", "input", "container_image", "docker_image", "transfer_input_files")
_GIT_SECONDS = 20


@dataclass(frozen=True, kw_only=True)
class Commit:
    """Where git stood in the campaign's folder."""

    id: str
    modified: bool
    """Files that git tracks had changes that were not committed."""


@dataclass(frozen=True, kw_only=True)
class Version:
    settings: Mapping[str, str]
    """The command, the variables and all else that counts, as text. What is not set is left out."""
    files: Mapping[str, str]
    """The SHA-256 of each file, by its name in the job's folder. Empty for one that is not known."""
    commit: Commit | None = None
    knows_submit_commands: bool = True

    def parts(self) -> set[tuple[str, str]]:
        return {*self.settings.items(), *self.files.items()}


def version_of(campaign: Campaign, group: Group) -> Version:
    """The group's version of today. It reads the group's files."""
    settings = settings_of(group)
    for name, value in campaign.policies[group.key].condor.items():
        if name.lower() in _GIVEN_TO_THE_JOB:
            settings[SUBMIT + name.lower()] = str(value).replace(f"{campaign.file.parent}/", "")
    files = {name: sha256(path) for name, path in files_of(campaign, group).items()}
    return Version(settings=settings, files=files)


def settings_of(group: Group) -> dict[str, str]:
    environment = group.environment
    settings = {
        "command": shlex.join(group.command),
        "merge": shlex.join(group.merge),
        "use": shlex.join(group.use),
        "stdout": group.stdout,
        "stderr": group.stderr,
        "metrics": group.metrics,
        "stage": "" if group.stage else "false",
        "modules": " ".join(environment.modules),
        "mean": " ".join(sorted(group.mean)) if group.batch else "",
        "setup": environment.setup,
        "container": environment.container,
    }
    for name, software in (("archive", environment.archive), ("image", environment.image)):
        if software:
            settings[name] = f"{Path(software.source).name}, SHA-256 {software.digest}"
    variables = {VARIABLE + name: value for name, value in environment.vars}
    return {name: text for name, text in settings.items() if text} | variables | dict(group.outside)


def files_of(campaign: Campaign, group: Group) -> dict[str, Path]:
    """The shipped files, and those that submit commands bring."""
    policy = campaign.policies[group.key]
    submit_text = " ".join(map(str, policy.condor.values()))
    brought = {path.name: path for path in campaign.sources if str(path) in submit_text}
    return dict(shipping.files_of({**brought, **policy.ship}))


def codes_of(group: Group) -> set[str]:
    """Today's fingerprints, as the records of each format have them."""
    return set(map(group.code_in, FORMATS))


def git_commit(folder: Path) -> Commit | None:
    """The folder's commit. None outside a repository, before its first commit, or without git."""
    if not any((one / ".git").exists() for one in (folder, *folder.parents)):
        return None
    command = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "-uno", "."]
    try:
        ended = subprocess.run(command, cwd=folder, capture_output=True, timeout=_GIT_SECONDS, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    head, *lines = ended.stdout.decode(errors="replace").splitlines()
    if (commit := head.removeprefix("# branch.oid ")) == "(initial)":
        return None
    return Commit(id=commit, modified=any(not line.startswith("#") for line in lines))
