"""What a plan's folder tells its stewards: the jobs, and the rules of each group. It is fixed once begun."""

import hashlib
import math
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import msgspec

from srmflow.campaign.batch_keys import merge_options
from srmflow.campaign.key_errors import at
from srmflow.campaign.model import Campaign, Policy, SubmitValue
from srmflow.errors import UsageError
from srmflow.planning.plan import Node, Plan
from srmflow.runners.batch.queue import Queue, SiteLimits, Size
from srmflow.runners.policy import breaker
from srmflow.runners.tape.offline import groups_with_tape

_FILE = "order.json"
_STAGING = 1800
"""The seconds that a task gets on top of `max_runtime`, or a quarter of that if it is more."""
_STEWARD = Size(memory_mb=2048, seconds=1800)
_WHERE_AND_WHO = (
    *("account", "partition", "qos", "reservation", "constraint", "wckey", "comment"),
    *("q", "A", "P", "W", "storage", "filesystems"),
)
"""The options that a steward takes over from the jobs. The others are about their size, or about mail."""


@dataclass(frozen=True, kw_only=True)
class GroupRules:
    """How the jobs of one group are submitted and tried again."""

    retries: int
    max_runtime: float
    max_idle: float
    max_jobs: int | None
    family: str
    """The groups of one table, which `max_jobs` counts together."""
    max_growth: float
    requeue_after: float | None
    """None without checkpoints, and 0 if the job's time limit decides."""
    options: list[dict[str, SubmitValue]]
    """For each attempt, as are `sizes` and `sites`. The last one repeats."""
    sizes: list[Size]
    sites: list[SiteLimits]
    """A retry may name another partition."""

    def index_of(self, attempt: int) -> int:
        """Where an attempt stands in `options`, `sizes` and `sites`."""
        return min(attempt, len(self.options) - 1)

    def site_of(self, attempt: int) -> SiteLimits:
        return self.sites[self.index_of(attempt)]


@dataclass(frozen=True, kw_only=True)
class Order:
    scheduler: str
    prefix: str
    """How the names of the plan's jobs begin."""
    written: float
    wrapper: list[str]
    nodes: list[Node]
    rules: dict[str, GroupRules]
    """By the groups' keys."""
    breaker: int
    series: int
    """The number of samples and windows."""
    starts_per_second: float
    tape_groups: list[str]
    steward_options: dict[str, SubmitValue]
    steward_size: Size
    trial: bool

    def save(self, folder: Path) -> None:
        (folder / _FILE).write_bytes(msgspec.json.encode(self))

    @classmethod
    def load(cls, folder: Path) -> Self:
        return msgspec.json.decode((folder / _FILE).read_bytes(), type=cls)


def campaign_prefix(campaign: Campaign) -> str:
    """How the names of a campaign's jobs begin, from whichever folder they were submitted."""
    spec = campaign.spec
    plain = "".join(letter for letter in spec.name if letter.isascii() and letter.isalnum())[:24]
    return f"srm-{plain}-{_digest(f'{spec.storage} {spec.name}')}"


def plan_prefix(campaign: Campaign, folder: Path) -> str:
    return f"{campaign_prefix(campaign)}-{_digest(folder.name)}"


def make_order(plan: Plan, queue: Queue, folder: Path, *, trial: bool) -> Order:
    campaign = plan.campaign
    rules = rules_of(campaign, queue, {node.group for node in plan.nodes} or campaign.policies.keys())
    plainest = min(rules.values(), key=lambda one: (one.sizes[0].gpus, one.sizes[0].cpus))
    options = {key: value for key, value in plainest.options[0].items() if key in _WHERE_AND_WHO}
    # A site that wants memory asked for in another way, or not at all, wants that of every job.
    for key, value in plainest.options[0].items():
        if key in ("mem", "select") and value is False:
            options[key] = False
        elif key == "mem-per-cpu" and value is not False:
            options[key] = _STEWARD.memory_mb
        elif key == "ncpus":
            options[key] = 1
    options = merge_options(queue.name, "submit.steward", options, campaign.submit.steward)
    site = queue.limits(options) if campaign.submit.steward else plainest.sites[0]
    usual = Size(
        memory_mb=min(_STEWARD.memory_mb, site.memory_mb or _STEWARD.memory_mb),
        seconds=min(_STEWARD.seconds, site.seconds or _STEWARD.seconds),
    )
    return Order(
        scheduler=queue.name,
        prefix=plan_prefix(campaign, folder),
        written=time.time(),
        wrapper=list(queue.wrapper),
        nodes=list(plan.nodes),
        rules=rules,
        breaker=campaign.submit.breaker,
        series=breaker.count_series(node.tasks[0] for node in plan.nodes),
        starts_per_second=campaign.spec.transfer.starts_per_second,
        tape_groups=sorted(groups_with_tape(plan)),
        steward_options=options,
        steward_size=_size(queue, options, usual),
        trial=trial,
    )


def rules_of(campaign: Campaign, queue: Queue, groups: Collection[str]) -> dict[str, GroupRules]:
    """The rules of these groups. It asks the scheduler for the site's limits."""
    by_key = {group.key: group for group in campaign.spec.groups}
    sites: dict[str, SiteLimits] = {}
    rules = {}
    for key in sorted(groups):
        policy, checkpoint = campaign.policies[key], by_key[key].checkpoint
        options = options_by_attempt(policy, queue)
        for one in options:
            sites[partition_of(one)] = sites.get(partition_of(one)) or queue.limits(one)
        own = [sites[partition_of(one)] for one in options]
        rules[key] = GroupRules(
            retries=policy.retries,
            max_runtime=policy.max_runtime,
            max_idle=policy.max_idle,
            max_jobs=policy.max_jobs,
            family=by_key[key].family,
            max_growth=policy.max_growth,
            requeue_after=(checkpoint.requeue_after or 0) if checkpoint else None,
            options=options,
            sizes=[
                _size(queue, one, _usual_size(policy, site)) for one, site in zip(options, own, strict=True)
            ],
            sites=own,
        )
    return rules


def options_by_attempt(policy: Policy, queue: Queue) -> list[dict[str, SubmitValue]]:
    table = {**queue.default_options(), **getattr(policy, queue.name)}
    lists = {key: value if isinstance(value, list) else [value] for key, value in table.items()}
    return [
        {key: values[min(attempt, len(values) - 1)] for key, values in lists.items()}
        for attempt in range(max(map(len, lists.values()), default=1))
    ]


def partition_of(options: Mapping[str, SubmitValue]) -> str:
    """Slurm's partition, or the queue of PBS. Empty for the site's default."""
    return str(options.get("partition") or options.get("q") or "")


def _usual_size(policy: Policy, site: SiteLimits) -> Size:
    wanted, runtime = policy.resources.requested(), policy.bundle * policy.max_runtime
    return Size(
        cpus=wanted.cpus,
        memory_mb=wanted.memory_mb,
        disk_mb=wanted.disk_mb if site.has_disk else 0,
        gpus=wanted.gpus,
        seconds=math.ceil(runtime + max(runtime / 4, _STAGING)),
    )


def _size(queue: Queue, options: Mapping[str, SubmitValue], usual: Size) -> Size:
    with at(f"[{queue.name}]"):
        try:
            return queue.size(options, usual)
        except ValueError as error:
            raise UsageError(str(error), f"Write it as for `{queue.programs[0]}`.") from None


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:6]
