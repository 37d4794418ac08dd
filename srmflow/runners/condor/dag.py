"""Writes a plan as a DAG for `condor_submit_dag`."""

import math
import os
import shlex
import shutil
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from srmflow.campaign.key_errors import at
from srmflow.campaign.model import Campaign
from srmflow.errors import UsageError
from srmflow.planning.plan import Node, Plan
from srmflow.runners import credential_copies
from srmflow.runners.base import HTCONDOR
from srmflow.runners.condor import dag_state, layout, self_description
from srmflow.runners.condor.submit_file import (
    Jobs,
    Setting,
    job_macros,
    scheduled_requests,
    submit_text,
    varies,
)
from srmflow.runners.condor.tools import Schedd
from srmflow.runners.delivery import for_pool, write_delivery
from srmflow.runners.job_credentials import pack
from srmflow.runners.new_folder import new_plan_folder
from srmflow.runners.policy import breaker, retry, timing
from srmflow.runners.site_command import site_command
from srmflow.runners.submit_commands import Commands, commands_of
from srmflow.runners.tape.offline import groups_with_tape
from srmflow.runners.worker_executable import wrapper
from srmflow.tasks.series import group_of
from srmflow.worker.stagger import OUTCOMES

Macros = Mapping[str, str]

_CONFIG = "dagman.config"
_SITE_SUBMIT = "site-submit"
_SKIP = 96
"""The exit status by which the last node's script spares DAGMan the node itself."""


def write_dag(plan: Plan, *, trial: bool = False, describing: bool = False) -> Path:
    """Write the plan's folder, and return its DAG. The jobs of a `trial` only report on their machines.

    A `describing` DAG stores the campaign's description, as `submit` would have done.
    """
    campaign = plan.campaign
    key = layout.campaign_key(campaign.spec.storage, campaign.spec.name)
    shards = layout.log_shards(len(plan.nodes))
    names = [layout.node_name(node.tasks) for node in plan.nodes]
    commands = commands_of(plan)
    macros = [_macros(plan, node, commands[node.group]) for node in plan.nodes]
    with new_plan_folder(plan, HTCONDOR) as (draft, final):
        folder = _checked(final.absolute())
        job_credentials = pack(
            plan.workflow.spec, draft, with_proxy=any(one.asks_for_proxy for one in commands.values())
        )
        setting = Setting(key, folder.name, shards, job_credentials, trial)
        _write_submit_files(plan, commands, macros, setting, draft)
        for name in (layout.LEARNED, *(f"logs/{shard}" for shard in range(shards))):
            (draft / name).mkdir(parents=True)
        for name in (layout.BRAKE, layout.PAUSE, OUTCOMES):
            (draft / name).touch()
        _write_post(plan, setting, draft, folder)
        _write_config(campaign, draft, folder)
        dag_state.remember(draft, Schedd(campaign.submit.schedd))
        layout.save_aliases(
            draft, {n: node.tasks for n, node in zip(names, plan.nodes, strict=True) if n[-1] == "~"}
        )
        config = _CONFIG if _needs_own_folder(folder) else folder / _CONFIG
        with (draft / layout.DAG).open("w") as file:
            file.write(f'CONFIG {config}\nSET_JOB_ATTR SrmflowCampaign = "{key}"\n')
            # Or condor_submit_dag copies the token into DAGMan's ad, which anybody may read.
            file.write("ENV SET BEARER_TOKEN=\n")
            file.writelines(_jobs(plan, names, macros, folder))
            file.writelines(_retries(plan, names))
            file.writelines(_edges(plan.nodes, names))
            file.writelines(_own_nodes(setting, folder))
            if describing and campaign.describe is not False:
                self_description.prepare(campaign, draft)
                file.write(f'JOB describe~campaign none.sub DIR "{folder}" NOOP\n')
                file.write(f"SCRIPT POST describe~campaign /bin/sh {layout.SCRIPT} describe\n")
            if groups := groups_with_tape(plan) & {group_of(node.tasks[0]) for node in plan.nodes}:
                from srmflow.runners.condor import tape

                nodes = {name: node.tasks for name, node in zip(names, plan.nodes, strict=True)}
                file.writelines(tape.dag_lines(draft, folder, nodes, groups))
    return folder / layout.DAG


def by_hand(dag: Path) -> str:
    """The shell command that submits a DAG from any folder."""
    variables = dag_state.schedd_of(dag.parent).variables
    command = (
        "".join(f"{name}={shlex.quote(value)} " for name, value in variables.items()) + "condor_submit_dag"
    )
    if _needs_own_folder(dag.parent):
        return f"(cd {shlex.quote(str(dag.parent))} && {command} {dag.name})"
    return f"{command} {shlex.quote(str(dag))}"


def _needs_own_folder(folder: Path) -> bool:
    """Whether the path has a space. DAGMan 25 needs quotes around it, and 23 takes them for the name's."""
    return " " in str(folder)


def forgiven(nodes: Sequence[Node]) -> set[int]:
    """The ancestors of tolerant nodes. DAGMan must take their last failure for a success, or it stops."""
    found: set[int] = set()
    for index in reversed(range(len(nodes))):
        if nodes[index].tolerant or index in found:
            found.update(nodes[index].parents)
    return found


def _checked(folder: Path) -> Path:
    if set(str(folder)) & set("\"'$\\") or not str(folder).isprintable():
        raise UsageError(
            f"DAGMan cannot work in {folder.parent}",
            "Set `state_dir` under [submit] to a path without quotes, `$` or backslashes.",
        )
    return folder


def _macros(plan: Plan, node: Node, commands: Commands) -> Macros:
    if not commands.templates:
        return {}
    with at(f"[condor] for {node.tasks[0]}"):
        return job_macros(commands, [plan.workflow.fields(plan.workflow.task(task)) for task in node.tasks])


def _write_submit_files(
    plan: Plan, commands: Mapping[str, Commands], macros: Sequence[Macros], setting: Setting, draft: Path
) -> None:
    sizes = Counter(node.group for node in plan.nodes)
    examples = {node.group: own for node, own in zip(plan.nodes, macros, strict=True)}
    for key, group in {group.key: group for group in plan.campaign.spec.groups if group.key in sizes}.items():
        delivery = write_delivery(draft, key, for_pool(group, commands[key]))
        together = min(sizes[key], plan.campaign.policies[key].max_jobs or sizes[key])
        stagger = timing.stagger(together, plan.campaign.spec.transfer.starts_per_second)
        jobs = Jobs(group, commands[key], delivery, stagger, examples[key])
        (draft / f"{key}.sub").write_text(submit_text(jobs, plan.campaign.policies[key], setting))


def _jobs(plan: Plan, names: Sequence[str], macros: Sequence[Macros], folder: Path) -> Iterator[str]:
    caps = {group: policy.max_jobs for group, policy in plan.campaign.policies.items()}
    family = {group.key: group.family for group in plan.campaign.spec.groups}
    where = f'DIR "{folder}"'
    for place, (name, node) in enumerate(zip(names, plan.nodes, strict=True)):
        own = "".join(f' {macro}="{value}"' for macro, value in macros[place].items())
        yield (
            f"JOB {name} {node.group}.sub {where}\n"
            f'VARS {name} srmflow_tasks="{" ".join(node.tasks)}" srmflow_place="{place}"{own}\n'
        )
        if caps[node.group]:
            yield f"CATEGORY {name} {family[node.group]}\n"
    for category, cap in {family[node.group]: caps[node.group] for node in plan.nodes}.items():
        if cap:
            yield f"MAXJOBS {category} {cap}\n"


def _retries(plan: Plan, names: Sequence[str]) -> Iterator[str]:
    """The RETRY and POST lines: the first node's for all, and then those of each node that differs."""
    if not plan.nodes:
        return
    lenient = forgiven(plan.nodes)
    retries = {group: policy.retries for group, policy in plan.campaign.policies.items()}
    usual = retries[plan.nodes[0].group]
    yield 'VARS ALL_NODES attempt="$(RETRY)" srmflow_node="$(JOB)"\n'
    yield _retry("ALL_NODES", usual) + _post("ALL_NODES", forgive=0 in lenient)
    for index, node in enumerate(plan.nodes):
        if retries[node.group] != usual:
            yield _retry(names[index], retries[node.group])
        if (index in lenient) != (0 in lenient):
            yield _post(names[index], forgive=index in lenient)


def _retry(name: str, retries: int) -> str:
    return f"RETRY {name} {retries + layout.REPEATS} UNLESS-EXIT {layout.GIVE_UP}\n"


def _post(name: str, *, forgive: bool) -> str:
    manner = "forgive" if forgive else "strict"
    arguments = f"$JOB $JOBID $RETURN $RETRY $MAX_RETRIES {manner} $DAG_STATUS"
    return f"SCRIPT POST {name} /bin/sh {layout.POST} {arguments}\n"


def _edges(nodes: Sequence[Node], names: Sequence[str]) -> Iterator[str]:
    for name, node in zip(names, nodes, strict=True):
        if node.parents:
            yield f"PARENT {' '.join(names[parent] for parent in node.parents)} CHILD {name}\n"


def _own_nodes(setting: Setting, folder: Path) -> Iterator[str]:
    """srmflow's own nodes, which have no job and only run a script on the scheduler's host."""
    if setting.job_credentials.proxy or setting.job_credentials.token:
        yield f'JOB follow~credentials none.sub DIR "{folder}" NOOP\n'
        yield f"SCRIPT POST follow~credentials /bin/sh {layout.SCRIPT} follow\n"
    yield f'FINAL on~end none.sub DIR "{folder}" NOOP\n'
    yield f"SCRIPT PRE on~end /bin/sh {layout.SCRIPT} end $DAG_STATUS\nPRE_SKIP on~end {_SKIP}\n"


def _write_post(plan: Plan, setting: Setting, draft: Path, folder: Path) -> None:
    policies = plan.campaign.policies
    limits = {
        group: layout.Limits(
            p.retries,
            p.max_runtime,
            p.max_idle,
            p.max_growth,
            scheduled_requests(p),
            any(map(varies, p.condor.values())),
        )
        for group, p in policies.items()
    }
    jobs = f'SrmflowCampaign == "{setting.key}" && SrmflowPlan == "{setting.plan}"'
    own = {series.prefix: series.group.key for series in plan.workflow.series if series.group.sample}
    series = breaker.count_series(node.tasks[0] for node in plan.nodes)
    layout.DagRules(jobs, len(plan.nodes), plan.campaign.submit.breaker, limits, own, series).save(draft)
    for script in (layout.POST, layout.SCRIPT):
        shutil.copy(wrapper(script), draft)
    copied = (
        credential_copies.usable() if setting.job_credentials.proxy or setting.job_credentials.token else []
    )
    values = {
        **{f"export {name}": value for name, value in setting.job_credentials.for_scripts(folder).items()},
        "export PYTHONPYCACHEPREFIX": sys.pycache_prefix or "",
        "export LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", ""),  # a Python from CVMFS needs it
        **{f"{credential.kind}_source": credential_copies.source_of(credential) for credential in copied},
        "hopeless": " ".join(map(str, retry.HOPELESS_STATUSES)),
        "repeats": layout.REPEATS,
        "python": sys.executable,
        "library": Path(__file__).parents[3],
        "plan": setting.plan,
        "shards": setting.shards,
        "pulse": math.ceil(min(policy.max_idle for policy in policies.values()) / 10),
    }
    lines = (f"{name}={shlex.quote(str(value))}\n" for name, value in values.items())
    (draft / layout.POST_SETTINGS).write_text("".join(lines))


def _write_config(campaign: Campaign, draft: Path, folder: Path) -> None:
    lines = [
        "DAGMAN_USE_STRICT = 0",  # or a DAG under /tmp is fatal
        "DAGMAN_ALWAYS_RUN_POST = True",
        "DAGMAN_MAX_JOB_HOLDS = 0",
        "DAGMAN_DEFAULT_APPEND_VARS = False",  # the default; otherwise VARS would undo a bundle's tasks
        "DAGMAN_CHECK_QUEUE_INTERVAL = 300",  # or it waits 8 hours for a job whose end a full disk has lost
    ]
    if campaign.submit.command:
        (draft / _SITE_SUBMIT).write_text(f'#!/bin/sh\nexec {shlex.join(site_command(campaign))} "$@"\n')
        (draft / _SITE_SUBMIT).chmod(0o755)
        lines += ["DAGMAN_USE_DIRECT_SUBMIT = False", f"DAGMAN_CONDOR_SUBMIT_EXE = {folder / _SITE_SUBMIT}"]
    (draft / _CONFIG).write_text("\n".join(lines) + "\n")
