"""What a plan's folder holds for DAGMan, and what its POST scripts are told. See `wrappers/srmflow-post`."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from srmflow.tasks.series import group_of

DAG = "campaign.dag"
HALT = f"{DAG}.halt"
POST = "srmflow-post"
SCRIPT = "srmflow-dag"
POST_SETTINGS = "post.env"
LEARNED = "learned"
BRAKE = "brake.inc"
"""Submit commands that every job includes. It is empty until the breaker stops the DAG."""
PAUSE = "pause.inc"
"""Submit commands that every job includes. It is empty until the storage has a downtime."""
REPEAT, RETRY, GIVE_UP = 97, 98, 99
"""Verdicts on a failed job: the same attempt again, the next one, or none."""
REPEATS = 20
"""The downtimes that a node may meet. DAGMan counts each as a retry, so it is told of that many more."""

_RULES = "rules.json"
_ALIASES = "nodes.json"
_DAG_WORDS = ("parent", "child", "all_nodes")
_LONGEST_NAME = 200


@dataclass(frozen=True)
class Limits:
    """How the jobs of one group are tried again."""

    retries: int
    max_runtime: float
    max_idle: float
    max_growth: float
    scheduled: Sequence[str] = ()
    """Of memory, disk and the site's time limits, those that the campaign gives for each attempt."""
    varies: bool = False
    """Some submit command differs between attempts."""


@dataclass(frozen=True)
class DagRules:
    """What DAGMan's scripts must know of the campaign, which they do not load."""

    jobs: str
    """A constraint that selects the jobs of this plan."""
    nodes: int
    breaker: int
    limits: Mapping[str, Limits]
    keys: Mapping[str, str] = field(default_factory=dict)
    """For the events that have settings of their own, the key of their group, by their ids' prefix."""
    series: int = 1
    """The samples and windows that have events in the plan."""

    def key_of(self, task: str) -> str:
        return self.keys.get(task.rpartition("/")[0], group_of(task))

    def save(self, folder: Path) -> None:
        (folder / _RULES).write_text(json.dumps(asdict(self), indent=1) + "\n")

    @classmethod
    def load(cls, folder: Path) -> Self:
        fields = json.loads((folder / _RULES).read_bytes())
        return cls(**{**fields, "limits": {name: Limits(**one) for name, one in fields["limits"].items()}})


def campaign_key(storage: str, name: str) -> str:
    """Marks a campaign's jobs in the queue, from whichever folder they were submitted."""
    return hashlib.sha256(f"{storage}\n{name}".encode()).hexdigest()[:20]


def node_name(tasks: Sequence[str]) -> str:
    """`events/0-5/17` is `events:0-5:17`. A name that ends in `~` does not spell out all of its tasks."""
    name = tasks[0].replace("/", ":").replace("+", "%")
    if len(name) > _LONGEST_NAME:
        return f"{name[:100]}.{hashlib.sha256(name.encode()).hexdigest()[:20]}~"
    return f"{name}~" if len(tasks) > 1 or name.lower() in _DAG_WORDS else name


def save_aliases(folder: Path, aliases: Mapping[str, Sequence[str]]) -> None:
    (folder / _ALIASES).write_text(json.dumps(aliases))


def bundle_file(folder: Path, node: str) -> Path:
    """The tasks that a node has since `packing.py` took its first job back. None, if another has its task."""
    return folder / LEARNED / f"{node}.bundle"


def tasks_of(folder: Path, node: str) -> list[str]:
    with suppress(FileNotFoundError):
        if tasks := bundle_file(folder, node).read_text().split():
            return tasks
    if node.endswith("~"):
        return list(json.loads((folder / _ALIASES).read_bytes())[node])
    return [node.replace(":", "/").replace("%", "+")]


def log_shards(nodes: int) -> int:
    return min(nodes // 200 + 1, 256)
