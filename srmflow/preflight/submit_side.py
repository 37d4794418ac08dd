"""What is known to go wrong with this machine's files, folders and scheduler."""

import os
import shlex
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from srmflow.campaign.model import Campaign
from srmflow.campaign.shipping import files_of
from srmflow.errors import SchedulerError
from srmflow.runners.condor.dag import site_command
from srmflow.runners.condor.scheduler import live_cluster
from srmflow.runners.condor.tools import condor
from srmflow.worker.outcome import Outcome

MOUNTS = Path("/proc/self/mounts")
_MOVE = "Set `state_dir` under [submit] to another folder that the scheduler sees."
_HAZARDS = {
    "afs": "is on AFS, which HTCondor can use only where the site keeps your Kerberos ticket alive for it",
    "eos": "is on EOS, whose paths CERN's standard schedulers refuse",
    "lustre": "is on Lustre, which many small logs overload, and which may lack the locks that they need",
}
_NAMED = 5


def scripts(campaign: Campaign) -> list[Outcome]:
    """The loader has already refused a command whose own program cannot be executed."""
    found: dict[Path, Outcome] = {}
    for group in campaign.spec.groups:
        commands = (group.command, group.validate, group.merge)
        interpreted = {os.path.normpath(word) for command in commands for word in command[1:]}
        for name, path in files_of(campaign.policies[group.key].ship):
            if outcome := _script(path, name in interpreted):
                found[path] = outcome
    outcomes = list(found.values())
    if len(outcomes) > _NAMED:
        more = f"{len(outcomes) - _NAMED:,} more shipped scripts have such faults"
        outcomes[_NAMED:] = [Outcome("scripts", "warning", more)]
    return outcomes


def _script(path: Path, interpreted: bool) -> Outcome | None:
    with path.open("rb") as file:
        line = file.readline(4096)
    is_shell, has_shebang = path.suffix in (".sh", ".bash", ".csh"), line.startswith(b"#!")
    is_program = has_shebang and not interpreted
    convert = f"Run `dos2unix {shlex.quote(str(path))}`."
    if line.startswith(b"\xef\xbb\xbf#!") and (is_shell or not interpreted):
        return Outcome("scripts", "warning", f"{path} has a byte order mark before its #!", convert)
    if line.endswith(b"\r\n") and (is_shell or is_program):
        return Outcome("scripts", "warning", f"{path} has Windows (CRLF) line ends", convert)
    if is_program and not os.access(path, os.X_OK):
        remedy = f"If a job starts it, run `chmod +x {shlex.quote(str(path))}`."
        return Outcome("scripts", "warning", f"{path} has no executable bit", remedy)
    return None


def folders(campaign: Campaign, mounts: str) -> Iterator[Outcome]:
    """Shipped files are copied to the state folder, so only it and `transfer_input_files` matter."""
    state = campaign.state_dir.resolve()
    if hazard := _hazard(state, mounts):
        yield Outcome("folder", "warning", f"the submit folder {state} {hazard}", _MOVE)
    if state.is_relative_to("/tmp"):
        message = f"the DAG would lie in {state}: /tmp gets cleaned, and the scheduler may see another /tmp"
        yield Outcome("folder", "warning", message, _MOVE)
    for path in sorted(_job_files(campaign))[:_NAMED]:
        if hazard := _hazard(path.resolve(), mounts):
            yield Outcome("folder", "warning", f"the job file {path} {hazard}", "Name it under `ship`.")


def _job_files(campaign: Campaign) -> set[Path]:
    values = [
        value
        for policy in campaign.policies.values()
        for key, value in policy.condor.items()
        if key.lower() == "transfer_input_files"
    ]
    entries = (entry.strip(' "') for value in values for entry in str(value).split(","))
    return {Path(entry) for entry in entries if entry.startswith("/")}


def _hazard(path: Path, mounts: str) -> str:
    rows = (line.split() for line in mounts.splitlines())
    kinds = {Path(row[1].replace(r"\040", " ")): row[2] for row in rows}
    kind = next((kinds[folder] for folder in (path, *path.parents) if folder in kinds), "")
    kind = next((name for name in ("afs", "eos") if path.is_relative_to(f"/{name}")), kind)
    return "" if kind == "afs" and _keeps_tickets() else _HAZARDS.get(kind, "")


def _keeps_tickets() -> bool:
    """As CERN and DESY do, whose schedulers see nothing else of the login hosts."""
    with suppress(SchedulerError):
        return bool(condor("condor_config_val", "SEC_CREDENTIAL_PRODUCER").strip())
    return False


def _beside(campaign: Campaign, program: str) -> str:
    return str(campaign.file.absolute().parent / program) if "/" in program else program


def scheduler(campaign: Campaign) -> Outcome:
    try:
        cluster = live_cluster(campaign)
    except SchedulerError as error:
        return Outcome("scheduler", "failure", error.message, error.remedy)
    if not shutil.which("condor_submit_dag"):
        return Outcome("scheduler", "failure", "condor_submit_dag is not on PATH", "Work on an access point.")
    if campaign.submit_command and not shutil.which(program := site_command(campaign)[0]):
        return Outcome(
            "scheduler", "failure", f"{program} is no program here", "Correct `command` under [submit]."
        )
    if campaign.on_end and not shutil.which(_beside(campaign, campaign.on_end[0])):
        message = f"`on_end` names {campaign.on_end[0]}, which is no program here"
        return Outcome("scheduler", "warning", message, "Check its path and its executable bit.")
    live = "" if cluster is None else f", and has this campaign as cluster {cluster}"
    return Outcome("scheduler", "ok", f"HTCondor answers{live}")
