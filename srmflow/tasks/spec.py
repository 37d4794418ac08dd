"""What a campaign asks for, after checking. Templates use `str.format` fields."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from srmflow.manifest.layout import Target
from srmflow.storage.settings import Transfer
from srmflow.storage.store import Store, connect
from srmflow.tasks.samples import EVENTS as EVENTS
from srmflow.tasks.samples import Member as Member
from srmflow.tasks.samples import Sample

SOFTWARE = "SRMFLOW_SOFTWARE"
"""The variable that tells a command where its archive was unpacked."""

Pairs = tuple[tuple[str, str], ...]
"""Placeholders, each with its value."""


@dataclass(frozen=True)
class Output:
    name: str
    """In the job's folder: a file, `folder/` or a glob pattern."""
    to: str
    """Below the storage root. For a folder or a pattern it ends in a slash, and belongs to the one task."""
    optional: bool = False
    allow_empty: bool = False
    temp: bool = False

    @property
    def is_tree(self) -> bool:
        return self.to.endswith("/")

    @property
    def target(self) -> Target:
        return Target(self.to, self.optional, self.name)

    def filled(self, fields: Mapping[str, object]) -> Output:
        return replace(self, name=self.name.format_map(fields), to=self.to.format_map(fields))


@dataclass(frozen=True)
class Input:
    name: str
    """In the job's folder. A final slash stages a whole folder."""
    sources: tuple[str, ...]
    """Mirrors, tried in turn."""


@dataclass(frozen=True)
class Software:
    """An archive or an image, which is stored once, by content."""

    digest: str
    kind: str
    """folder, tar, zip, or file for one that is not unpacked."""
    source: str
    """Its path on the machine that plans."""


@dataclass(frozen=True)
class Environment:
    """What a group's commands run in."""

    vars: tuple[tuple[str, str], ...] = ()
    setup: str = ""
    """A shipped file, a path on the job's machine, or one that starts with $SRMFLOW_SOFTWARE."""
    archive: Software | None = None
    container: str = ""
    """An image that the job's machine finds by itself. One that travels is `image`."""
    image: Software | None = None
    digest: str = ""
    """Of all this and `modules`, by content. Empty if nothing is set."""
    modules: tuple[str, ...] = ()
    gpus: bool = False
    """The container is to see the job's GPUs."""

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Environment:
        plain: dict[str, Any] = {k: Software(**v) if isinstance(v, dict) else v for k, v in fields.items()}
        plain["vars"] = tuple(map(tuple, fields.get("vars", ())))
        plain["modules"] = tuple(fields.get("modules", ()))
        return cls(**plain)


@dataclass(frozen=True)
class Checkpoint:
    """When the command exits with `exit_code`, `files` are saved and it starts again, up to `limit` times."""

    files: tuple[str, ...]
    exit_code: int
    limit: int
    requeue_after: float | None = None


@dataclass(frozen=True)
class Group:
    """The events, or one step."""

    name: str
    command: tuple[str, ...]
    outputs: tuple[Output, ...]
    inputs: tuple[Input, ...] = ()
    validate: tuple[str, ...] = ()
    stdout: str = ""
    stderr: str = ""
    code: str = "0"
    """The fingerprint of all that the campaign file and the shipped files say about its results."""
    code_1: str = "0"
    """The same fingerprint as format 1 took it."""
    code_2: str = ""
    """As format 2 took it, if that differs from `code`."""
    outside: tuple[tuple[str, str], ...] = ()
    """What `code` covers beyond `code_2`, each by its label: programs, images and the shell's variables."""
    transferred: tuple[str, ...] = ()
    """The local files that submit commands bring, where placeholders make them differ between tasks."""
    after: tuple[str, ...] = ()
    use: tuple[str, ...] = ()
    per: tuple[str, ...] = ()
    """The matrix keys that split the group, sorted."""
    per_event: bool = True
    stage: bool = True
    """False lists URLs in `{inputs}` and copies nothing."""
    min_complete: str = "100%"
    batch: int = 0
    merge: tuple[str, ...] = ()
    environment: Environment = Environment()
    checkpoint: Checkpoint | None = None
    metrics: str = ""
    """The file in the job's folder in which the command reports numbers."""
    mean: tuple[str, ...] = ()
    """The metrics that are averaged over tasks. The others are summed."""
    mentions: tuple[str, ...] = ()
    """The placeholders that its results depend on."""
    sample: str = ""
    """For the events of a sample that has settings of its own."""
    window: Pairs = ()
    """The values that chose its shipped files. A table has a group for each such choice."""
    matrix: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """The keys of steps that split it, its own and its parents', with their values."""
    values: Pairs = ()
    """A step's own placeholders."""
    chosen: tuple[tuple[str, Pairs], ...] = ()
    """The samples and windows that `after` names, each with its parent's name."""
    within: tuple[Pairs, ...] = ()
    """If there are any, it has tasks only in these windows."""

    def code_in(self, stored_format: str) -> str:
        """The fingerprint that a record of that format has if today's code made it."""
        return {"1": self.code_1, "2": self.code_2}.get(stored_format) or self.code

    @property
    def is_events(self) -> bool:
        return self.name == EVENTS

    @property
    def key(self) -> str:
        """Names the group's policy, submit file and shipped files."""
        return ".".join([self.family, *(value for _, value in self.window)])

    @property
    def family(self) -> str:
        """The `key` without the `window`, which the groups of one table share."""
        return f"{self.name}.{self.sample}" if self.sample else self.name

    @property
    def table(self) -> str:
        """The name of its table in the campaign file."""
        return f"samples.{self.sample}" if self.sample else EVENTS if self.is_events else f"steps.{self.name}"

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Group:
        plain: dict[str, Any] = {key: tuple(v) if isinstance(v, list) else v for key, v in fields.items()}
        plain["outside"] = tuple(map(tuple, fields.get("outside", ())))
        plain |= {
            key: _tuples(fields.get(key, [])) for key in ("window", "matrix", "values", "chosen", "within")
        }
        plain["outputs"] = tuple(Output(**output) for output in fields["outputs"])
        plain["inputs"] = tuple(Input(item["name"], tuple(item["sources"])) for item in fields["inputs"])
        plain["environment"] = Environment.from_json(fields.get("environment", {}))
        if saved := fields.get("checkpoint"):
            plain["checkpoint"] = Checkpoint(**{**saved, "files": tuple(saved["files"])})
        return cls(**plain)


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, (list, tuple)) else value


@dataclass(frozen=True)
class Spec:
    """All that a worker needs to know about a campaign."""

    name: str
    storage: str
    groups: tuple[Group, ...]
    """Each after its parents."""
    transfer: Transfer = field(default_factory=Transfer)
    samples: tuple[Sample, ...] = (Sample(),)
    renamed_from: str = ""
    manifest: str = ""
    """Where the records lie, if not under `storage`."""
    fallback: str = ""
    """Where a job parks a result that `storage` will not take."""
    described: bool = False
    """It was read from a storage, and not from the user's own file."""
    transferred: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """By series and task id, the digest of what `Group.transferred` names. Only the submit host sees it."""

    def parents_of(self, group: Group) -> list[Group]:
        return [parent for parent in self.groups if parent.name in group.after]

    @contextmanager
    def connect(self) -> Iterator[Store]:
        with connect(self.storage, self.transfer, self.manifest) as store:
            store.backends.trust(self.fallback or self.storage)
            yield store

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Spec:
        plain = dict(fields)
        plain["groups"] = tuple(map(Group.from_json, fields["groups"]))
        plain["transfer"] = Transfer(**fields["transfer"])
        plain["samples"] = tuple(map(Sample.from_json, plain["samples"]))
        return cls(**plain)
