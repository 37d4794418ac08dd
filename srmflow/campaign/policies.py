"""Checks how jobs are to be run: their limits, their resources and each scheduler's options."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from srmflow.campaign import schema, shipping
from srmflow.campaign.batch_keys import merge_options
from srmflow.campaign.environment import Environments
from srmflow.campaign.key_errors import at
from srmflow.campaign.model import Policy, Resources
from srmflow.campaign.submit_keys import anchored, check_submit_command
from srmflow.errors import UsageError
from srmflow.tasks.durations import seconds


def duration(value: float | str) -> float:
    try:
        if (length := seconds(str(value))) > 0:
            return length
    except ValueError:
        pass
    raise UsageError(f"{value!r} is not a length of time", 'Write it like "90s", "30m", "70h" or "3d".')


def make_policy(key: str, table: schema.GroupTable, environments: Environments, inherited: Policy) -> Policy:
    own: dict[str, Any] = {}
    for name in ("retries", "max_jobs", "max_growth", "max_runtime", "max_idle"):
        if (value := getattr(table, name)) is not None:
            with at(f"{key}.{name}"):
                own[name] = duration(value) if name in ("max_runtime", "max_idle") else value
    with at(f"{key}.ship"):
        ship = shipping.resolve(table.ship, environments.base)
    ship |= shipping.resolve(environments.shipped(table.environment), environments.base)
    policy = with_requests(f"{key}.", inherited, table, environments.base)
    return replace(policy, ship=ship, bundle=table.bundle or 1, packs=not table.bundle, **own)


def with_requests(
    head: str, below: Policy, table: schema.GroupTable | schema.CampaignTable, base: Path
) -> Policy:
    """The policy with what a table asks of the schedulers. `head` stands before its keys in an error."""
    return replace(
        below,
        condor=_merge_condor(f"{head}condor", below.condor, table.condor, base),
        slurm=merge_options("slurm", f"{head}slurm", below.slurm, table.slurm),
        pbs=merge_options("pbs", f"{head}pbs", below.pbs, table.pbs),
        resources=_merge_resources(f"{head}resources", below.resources, table.resources),
    )


def _merge_resources(key: str, below: Resources, above: schema.ResourcesTable) -> Resources:
    own = {"cpus": above.cpus, "gpus": above.gpus}
    for name in ("memory", "disk"):
        if (size := getattr(above, name)) is not None:
            with at(f"{key}.{name}"):
                own[f"{name}_mb"] = _megabytes(size)
    return below._replace(**{name: value for name, value in own.items() if value is not None})


def _megabytes(size: float | str) -> int:
    """A size such as "2GB" in MiB. A bare number is refused: each scheduler reads it differently."""
    found = re.fullmatch(r"(\d{1,12}(?:\.\d*)?|\.\d+)\s*([KMGT])(?:I?B)?", str(size).strip().upper())
    if not found or not float(found[1]):
        raise UsageError(f"{size!r} is not a size", 'Write it with its unit, like "500MB" or "2GB".')
    return math.ceil(float(found[1]) * 1024.0 ** ("KMGT".index(found[2]) - 1))


def _merge_condor(key: str, below: Mapping[str, Any], above: Mapping[str, Any], base: Path) -> dict[str, Any]:
    for name, value in above.items():
        with at(f"{key}.{name}"):
            check_submit_command(name, value)
    replaced = {name.lower() for name in above}  # HTCondor ignores their case
    kept = {name: value for name, value in below.items() if name.lower() not in replaced}
    return kept | {name: anchored(name, value, base) for name, value in above.items()}
