"""What is known to go wrong when this host submits to HTCondor, for `srmflow check`."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from srmflow.campaign.model import Campaign
from srmflow.campaign.submit_values import attempts_in, listed_files, text_of
from srmflow.errors import SchedulerError
from srmflow.runners.condor.scheduler import locate
from srmflow.runners.condor.tools import condor
from srmflow.runners.site_command import site_command
from srmflow.worker.outcome import CheckResult

_MOUNTS = Path("/proc/self/mounts")
_MOVE = "Set `state_dir` under [submit] to another folder that the scheduler sees."
_HAZARDS = {
    "afs": "is on AFS, which HTCondor can use only where the site keeps your Kerberos ticket alive for it",
    "eos": "is on EOS, whose paths CERN's standard schedulers refuse",
    "lustre": "is on Lustre, which many small logs overload, and which may lack the locks that they need",
}
_NAMED = 5


def check(campaign: Campaign) -> Iterator[CheckResult]:
    yield from folders(campaign, _MOUNTS.read_text(errors="replace") if _MOUNTS.exists() else "")
    yield _scheduler(campaign)


def folders(campaign: Campaign, mounts: str) -> Iterator[CheckResult]:
    """Warns of a state folder or `transfer_input_files` on a file system that HTCondor cannot use well."""
    state = campaign.state_dir.resolve()
    if hazard := _hazard(state, mounts):
        yield CheckResult("folder", "warning", f"the submit folder {state} {hazard}", _MOVE)
    if state.is_relative_to("/tmp"):
        message = f"the DAG would lie in {state}: /tmp gets cleaned, and the scheduler may see another /tmp"
        yield CheckResult("folder", "warning", message, _MOVE)
    for path in sorted(_job_files(campaign))[:_NAMED]:
        if hazard := _hazard(path.resolve(), mounts):
            yield CheckResult("folder", "warning", f"the job file {path} {hazard}", "Name it under `ship`.")


def _job_files(campaign: Campaign) -> set[Path]:
    texts = (
        text_of(policy.condor, "transfer_input_files", attempt) or ""
        for policy in campaign.policies.values()
        for attempt in range(attempts_in(policy.condor))
    )
    entries = (entry for text in texts for entry in listed_files(text))
    return {Path(entry) for entry in entries if entry.startswith("/")}


def _hazard(path: Path, mounts: str) -> str:
    rows = (line.split() for line in mounts.splitlines())
    kinds = {Path(row[1].replace(r"\040", " ")): row[2] for row in rows}
    kind = next((kinds[folder] for folder in (path, *path.parents) if folder in kinds), "")
    kind = next((name for name in ("afs", "eos") if path.is_relative_to(f"/{name}")), kind)
    return "" if kind == "afs" and _keeps_tickets() else _HAZARDS.get(kind, "")


def _keeps_tickets() -> bool:
    """Whether the site renews Kerberos tickets for jobs, as CERN and DESY do."""
    with suppress(SchedulerError):
        return bool(condor("condor_config_val", "SEC_CREDENTIAL_PRODUCER").strip())
    return False


def _scheduler(campaign: Campaign) -> CheckResult:
    try:
        live = [one.label for rounds in locate(campaign).values() for one in rounds]
    except SchedulerError as error:
        return CheckResult("scheduler", "failure", error.message, error.remedy)
    if not shutil.which("condor_submit_dag"):
        return CheckResult(
            "scheduler", "failure", "condor_submit_dag is not on PATH", "Work on an access point."
        )
    if campaign.submit.command and not shutil.which(program := site_command(campaign)[0]):
        return CheckResult(
            "scheduler", "failure", f"{program} is no program here", "Correct `command` under [submit]."
        )
    has = f", and has this campaign as {live[0]}" if live else ""
    return CheckResult("scheduler", "ok", f"HTCondor answers{has}")
