"""The submit file of one group: srmflow's commands, merged with the campaign's."""

import math
import re
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from srmflow.campaign.model import Policy, Resources, SubmitValue
from srmflow.campaign.submit_values import (
    environment_entries,
    environment_variables,
    listed_files,
    quoted_entries,
)
from srmflow.errors import UsageError
from srmflow.runners.condor import site_limits
from srmflow.runners.condor.layout import BRAKE, LEARNED, PAUSE
from srmflow.runners.condor.removal import JOB_SECONDS, REMOVE_WHEN, TIMING
from srmflow.runners.delivery import private_variables
from srmflow.runners.folder import WORKER
from srmflow.runners.job_credentials import JobCredentials
from srmflow.runners.policy import timing
from srmflow.runners.submit_commands import Commands, Fields
from srmflow.storage.credentials import OWN_ONLY
from srmflow.storage.redact import is_secret
from srmflow.tasks.spec import Checkpoint, Group
from srmflow.worker.causes import CAUSES
from srmflow.worker.job import JOB_FILE, ship_folder
from srmflow.worker.payload import CHECKPOINT_GRACE
from srmflow.worker.result import RESULT_FILE
from srmflow.worker.scratch import POSTPONED
from srmflow.worker.stagger import OUTCOMES

_RELEASE_SECONDS = 3600


@dataclass(frozen=True)
class Setting:
    """What the groups of one DAG share."""

    key: str
    plan: str
    shards: int
    job_credentials: JobCredentials
    trial: bool = False


@dataclass(frozen=True)
class Jobs:
    """What the jobs of one group share."""

    group: Group
    commands: Commands
    delivery: str
    """The file with the payload's variables, if there is one."""
    stagger: float
    example: Mapping[str, str]
    """The macros of one of them."""


def job_macros(commands: Commands, tasks: Sequence[Fields]) -> dict[str, str]:
    """The values of the placeholders in one job's commands."""
    values = commands.values(tasks)
    for key, attempt in product(site_limits.UNITS, range(commands.attempts)):
        if (name := (commands.text(key, attempt) or "")[2:-1]) in values:
            values[name] = site_limits.for_the_site(key, values[name])
    return values


def submit_text(jobs: Jobs, policy: Policy, setting: Setting) -> str:
    requests = _requests(policy.resources, jobs.commands)
    attempts = [
        requests | _commands(jobs, _given(jobs.commands, attempt), setting)
        for attempt in range(jobs.commands.attempts)
    ]
    trial = [f"  {name} = {value}" for name, value in jobs.example.items()]
    releases = any(key.lower() == "periodic_release" for key in policy.condor)
    lines = [
        f"srmflow_runtime = {policy.max_runtime:.3f}",
        "max_runtime = $INT(srmflow_runtime)",
        f"srmflow_idle = {math.ceil(policy.max_idle)}",
        f"srmflow_held = {_RELEASE_SECONDS if releases else 0}",
        f"srmflow_bundle = {policy.bundle}",
        f"srmflow_stagger = {jobs.stagger:.3f}",
        f"srmflow_job_seconds = {JOB_SECONDS}",
        f"srmflow_retries = {policy.retries}",
        "srmflow_welcome = true",
        "srmflow_halted = false",
        f"srmflow_shard = $(Cluster) % {setting.shards}",
        "srmflow_log = logs/$INT(srmflow_shard)/$(srmflow_node).$(Cluster)",
        *(["# For a trial without DAGMan.", "if ! defined srmflow_place", *trial, "endif"] if trial else ()),
        "",
        *_by_attempt(attempts),
        "",
        "# What the earlier attempts of this node have taught.",
        "if $(attempt)",
        f"  include : {LEARNED}/$(srmflow_node).inc",
        "endif",
        f"include : {BRAKE}",
        f"include : {PAUSE}",
        "queue",
    ]
    return "\n".join(lines) + "\n"


def _requests(resources: Resources, commands: Commands) -> dict[str, str]:
    """[resources] as submit commands, but for those that [condor] gives in any spelling."""
    given = {re.sub(r"^\+|^my\.|_", "", key.lower()) for key in commands.condor}
    asked = resources.requested()
    amounts = {"cpus": resources.cpus, "memory": asked.memory_mb, "disk": asked.disk_mb, "gpus": asked.gpus}
    return {
        f"request_{name}": f"{amount}MB" if name in ("memory", "disk") else str(amount)
        for name, amount in amounts.items()
        if amount and f"request{name}" not in given
    }


def scheduled_requests(policy: Policy) -> list[str]:
    """The resources and time limits that the campaign itself changes from attempt to attempt."""
    return [
        site_limits.time_attribute(key) or key.lower().removeprefix("request_")
        for key, value in policy.condor.items()
        if (key.lower() in site_limits.UNITS or site_limits.time_attribute(key)) and varies(value)
    ]


def varies(value: SubmitValue | list[SubmitValue]) -> bool:
    return (
        isinstance(value, list)
        or re.search(r"(?i)\((attempt|retry)\b|SrmflowAttempt", str(value)) is not None
    )


def _given(commands: Commands, attempt: int) -> dict[str, str]:
    """The campaign's commands for one attempt, in lower case. Attributes keep their spelling."""
    given = {}
    for key, value in commands.condor.items():
        name = key if key.lower().startswith(("+", "my.")) else key.lower()
        text = _text(value[min(attempt, len(value) - 1)] if isinstance(value, list) else value)
        given[name] = site_limits.for_the_site(name, text)
    if "environment" in given:
        given["environment"] = _for_the_ad(given["environment"], private_variables(commands, attempt))
    return given


def _text(value: SubmitValue) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value).strip()


def _commands(jobs: Jobs, given: Mapping[str, str], setting: Setting) -> dict[str, str]:
    job_credentials, group = setting.job_credentials, jobs.group.key
    defaults = {"output": "$(srmflow_log).out", "error": "$(srmflow_log).err"}
    if job_credentials.proxy:
        defaults["x509userproxy"] = job_credentials.proxy
    variables = dict(job_credentials.variables)
    if (job_credentials.proxy or job_credentials.token) and not any(
        key.startswith("use_oauth_service") for key in given
    ):
        variables[OWN_ONLY] = "1"

    def listed(key: str, *ours: str) -> str:
        return ", ".join(filter(None, [*ours, *listed_files(given.get(key, ""))]))

    remaps = [f"{RESULT_FILE} = $(srmflow_log).json", given.get("transfer_output_remaps", "").strip('"')]
    inputs = [JOB_FILE, ship_folder(group), OUTCOMES, POSTPONED]
    inputs += [job_credentials.token, job_credentials.keys, jobs.delivery]
    mode = "--trial " if setting.trial else ""
    ours = {
        "executable": WORKER,
        "arguments": f'"job {JOB_FILE} --attempt $(attempt) --max-runtime $(srmflow_runtime) '
        f'--stagger $(srmflow_stagger) --place $(srmflow_place:0) {mode}$(srmflow_tasks)"',
        "should_transfer_files": "YES",
        "transfer_input_files": listed("transfer_input_files", *inputs),
        "transfer_output_files": listed("transfer_output_files", RESULT_FILE),
        "transfer_output_remaps": f'"{"; ".join(filter(None, remaps))}"',
        "environment": _environment(variables, given.get("environment", "")),
        "requirements": (
            f"({given.get('requirements') or 'true'}) && $(srmflow_welcome) && !MY.SrmflowEvicted"
            " && time() >= MY.SrmflowPausedUntil"
        ),
        "periodic_remove": (
            f"({given.get('periodic_remove') or 'false'}) || $(srmflow_halted) || {REMOVE_WHEN}"
        ),
        "My.SrmflowAttempt": "$(attempt)",
        "My.SrmflowCampaign": f'"{setting.key}"',
        "My.SrmflowPlan": f'"{setting.plan}"',
        "My.SrmflowGroup": f'"{group}"',
        "My.SrmflowTasks": '"$(srmflow_tasks)"',
        **TIMING,
    }
    if checkpoint := jobs.group.checkpoint:
        defaults["job_max_vacate_time"] = f"{CHECKPOINT_GRACE:.0f}"
        ours |= _resumable(checkpoint, ours["arguments"], given)
    return {**defaults, **given, **ours}


def _resumable(checkpoint: Checkpoint, arguments: str, given: Mapping[str, str]) -> dict[str, str]:
    """The commands that send a stopped worker back to the queue, with no attempt counted."""
    stay = checkpoint.requeue_after or timing.RUN_SHARE * (site_limits.declared_seconds(given) or 0)
    # After a signal, ExitCode is still that of an earlier start.
    ended = f"(ExitBySignal =?= true || ExitCode =!= {CAUSES['interrupted'].status})"
    return {
        "arguments": arguments.replace(" --", f" --requeue-after {stay:.3f} --", 1) if stay else arguments,
        "on_exit_remove": f"({given.get('on_exit_remove') or 'true'}) && {ended}",
        "My.SrmflowOverTime": "false",
    }


def _for_the_ad(environment: str, private: Container[str]) -> str:
    """The entries of the campaign's `environment` that do not travel in a file, in the quoted syntax."""
    for name, value in environment_variables(environment).items():
        if name not in private and is_secret(name, re.sub(r"\$\w*\([^()]*\)", "", value)):
            raise UsageError(
                f"condor.environment: {name} would put a credential in the job's ad, which anybody may read",
                "Remove it: jobs get your proxy, token and S3 keys by themselves. "
                "A variable of your own stays private if it has no macro such as $(Cluster).",
            )
    if environment.startswith('"'):
        entries = quoted_entries(environment)
    else:
        pairs = (entry.partition("=") for entry in environment_entries(environment))
        entries = [f"{name}{sign}{_quote(value)}" for name, sign, value in pairs]
    return " ".join(entry for entry in entries if entry.lstrip("'").partition("=")[0] not in private)


def _environment(ours: Mapping[str, str], given: str) -> str:
    """The `environment` command, in the quoted syntax. The campaign's variables come last, and win."""
    entries = [f"{name}={_quote(value).replace('$', '$(DOLLAR)')}" for name, value in ours.items()]
    return f'"{" ".join(filter(None, [*entries, given]))}"'


def _quote(value: str) -> str:
    return "'" + value.replace("'", "''").replace('"', '""') + "'" if value else ""


def _by_attempt(attempts: list[dict[str, str]]) -> Iterator[str]:
    """The commands as lines. One that differs between attempts takes its value from a numbered macro."""
    if len(attempts) > 1:
        yield f"srmflow_turn = min({{$(attempt), {len(attempts) - 1}}})"
    for number, (key, first) in enumerate(attempts[0].items()):
        values = [commands[key] for commands in attempts]
        if set(values) == {first}:
            yield f"{key} = {first}"
            continue
        yield from (f"srmflow_{number}_{turn} = {value}" for turn, value in enumerate(values))
        yield f"{key} = $(srmflow_{number}_$INT(srmflow_turn))"
