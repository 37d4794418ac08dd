"""Where events come from. `[events]` by itself is one sample, which has no name, and may have variations."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

EVENTS = "events"
SAMPLE = "sample"
"""The matrix key that names it."""

RUCIO = "rucio:"
"""Starts the `file` of a member that is known by its Rucio name, and not by an address."""

Member = Mapping[str, str]
"""One entry of a list: `{"file": URL}`, a table's row by column, or an upstream `task` and output `name`."""


class Upstream(NamedTuple):
    """The campaign whose finished outputs are a sample's files, by its `file` or else by its `storage`."""

    file: str
    storage: str
    tasks: tuple[str, ...]
    names: tuple[str, ...]


class Feed(NamedTuple):
    """What the upstream campaign held for one entry, when it was asked."""

    url: str
    path: str
    record: str
    """The URL of the record that names the file."""
    identity: str
    stale: bool = False
    absent: str = ""
    """Why the file cannot be read now, if so."""
    mixed: bool = False
    """It is stale, and the stale files that are read there are not all of one version."""


class Until(NamedTuple):
    """A sample grows until the standard error of a metric's mean is at most `error`."""

    metric: str
    error: float
    is_relative: bool
    """`error` is a share of the mean."""
    start: int
    """The events of the first round."""


class Growth(NamedTuple):
    """How far one window of a sample with `until` has come."""

    events: int
    """It has this many for now."""
    state: str
    """growing, last (round, which reaches `count`), precise, capped (by `count`) or unreported (metric)"""
    judged: int = 0
    """The events of its whole rounds. The next fields are about these, and None until there is a figure."""
    mean: float | None = None
    error: float | None = None
    target: float | None = None
    needed: int | None = None
    """How many events will reach the `target`, if the spread stays as it is."""

    @property
    def is_open(self) -> bool:
        """Whether it may get more events, so that steps must wait."""
        return self.state in ("growing", "unreported")


class RucioFile(NamedTuple):
    """What Rucio's catalogue said of one file, when it was asked."""

    size: int
    adler32: str
    """Empty if the catalogue has none, as may be the next."""
    md5: str
    mirrors: tuple[str, ...]


def feed_key(member: Member) -> str:
    return f"{member['task']} {member['name']}"


@dataclass(frozen=True)
class Sample:
    name: str = ""
    group: str = EVENTS
    """The key of the group that its events belong to."""
    matrix: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    first: int = 0
    count: int = 0
    seed_base: int | None = None
    """None leaves it to the ledger."""
    source: str = "count"
    """count, files, table or campaign"""
    members: Sequence[Member] = ()
    per_job: int = 1
    values: Mapping[str, str] = field(default_factory=dict)
    """Placeholders that are no part of an id."""
    upstream: Upstream | None = None
    feeds: Mapping[str, Feed] = field(default_factory=dict)
    """What `upstream` holds, by `feed_key`. An entry whose task is unfinished for now has nothing."""
    rucio: tuple[str, ...] = ()
    """The datasets and containers whose files are its `members`, each as `scope:name`."""
    rses: str = ""
    """Rucio's expression for the storages whose replicas may be read."""
    rucio_files: Mapping[str, RucioFile] = field(default_factory=dict)
    """By each member's `file`. They are no part of its identity."""
    has_own_base: bool = False
    """Its `seed_base` stands in its own table, and not in `[events]`."""
    seeds_of: str = ""
    """For a variation: the sample whose events, seeds and list it repeats. `events` has no name."""
    until: Until | None = None
    growth: Mapping[str, Growth] = field(default_factory=dict)
    """With `until`, by `combination`. Until the storage is asked, each window has `count` events."""

    @property
    def origin(self) -> str:
        """The sample under whose name the ledger has its seeds and its list."""
        return "" if self.seeds_of == EVENTS else self.seeds_of or self.name

    def combination(self, values: Mapping[str, str]) -> str:
        """The name of its window that has these values, which may be a step's or a variation's."""
        return "/".join(self.name if key == SAMPLE and self.name else values[key] for key in self.keys)

    @property
    def table(self) -> str:
        """The name of its table in the campaign file."""
        return f"samples.{self.name}" if self.name else EVENTS

    @property
    def keys(self) -> list[str]:
        """The matrix keys, in their order in an id."""
        return sorted([*self.matrix, SAMPLE] if self.name else self.matrix)

    def windows(self) -> Iterator[dict[str, str]]:
        """Each combination of the matrix values."""
        keys = self.keys
        columns = (self.matrix.get(key, (self.name,)) for key in keys)
        return (dict(zip(keys, combination)) for combination in itertools.product(*columns))

    def texts(self) -> Iterator[str]:
        """All that a placeholder or the list may stand for, and so may be an address."""
        yield from (value for values in self.matrix.values() for value in values)
        yield from self.values.values()
        yield from (value for member in self.members for value in member.values())
        yield from (url for feed in self.feeds.values() for url in (feed.url, feed.record))
        yield from (url for file in self.rucio_files.values() for url in file.mirrors)

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Sample:
        plain = dict(fields)
        plain["matrix"] = {key: tuple(values) for key, values in fields["matrix"].items()}
        plain["members"] = tuple(fields["members"])
        plain["feeds"] = {key: Feed(*feed) for key, feed in fields.get("feeds", {}).items()}
        plain["growth"] = {key: Growth(*growth) for key, growth in fields.get("growth", {}).items()}
        if until := fields.get("until"):
            plain["until"] = Until(*until)
        plain["rucio"] = tuple(fields.get("rucio", ()))
        plain["rucio_files"] = {
            name: RucioFile(size, adler32, md5, tuple(mirrors))
            for name, (size, adler32, md5, mirrors) in fields.get("rucio_files", {}).items()
        }
        if upstream := fields.get("upstream"):
            plain["upstream"] = Upstream(*upstream[:2], *map(tuple, upstream[2:]))
        return cls(**plain)
