"""What the ledger says, and what a campaign adds to it. `ledger` keeps its entries on the storage.

Seeds are handed out in order, from `seed_base` + 1. Entries only ever add, so no edit of the campaign
moves what an earlier entry gave out.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from srmflow.manifest import formats, names
from srmflow.tasks import older_codes, seeds
from srmflow.tasks.members import Shares, distinct, share_out
from srmflow.tasks.samples import Member, Sample, feed_key
from srmflow.tasks.seeds import IdentityError
from srmflow.tasks.series import natural
from srmflow.tasks.spec import Spec

_IDENTITY = {"seeds_of": "{}.seeds_of", "source": "the source of the {}", "seed_base": "{}.seed_base"}
_IDENTITY |= {"matrix": "the keys of {}.matrix", "columns": "the columns of {}.table"}
_ELSEWHERE = "Undo the edit, or give the campaign a new `storage` folder."
_IN_PLACE = 'For a variation, leave [events] as it was, and give the new sample seeds_of = "events".'


@dataclass
class Ledger:
    """The chain of entries, added up."""

    identity: Mapping[str, Any] = field(default_factory=dict)
    runs: dict[str, list[list[int]]] = field(default_factory=dict)
    """For each matrix combination: first event, count and first seed."""
    chunks: Sequence[Sequence[Member]] = field(default_factory=list)
    """For a list: the members of each event."""
    samples: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The `identity` and `chunks` of each sample that has a name."""
    given: dict[str, int] = field(default_factory=dict)
    """For each seed base, how many seeds it has handed out."""
    stored: dict[str, int] = field(default_factory=dict)
    """The same, by the entries on the storage alone."""
    entries: int = 0
    last: str = ""
    """The digest of the last entry on the storage."""
    format: int = names.FORMAT
    """The format of the last entry."""
    first_format: int = names.FORMAT
    """The format of the first entry. Its rules for seeds and rows hold for good."""
    default_base: int | None = None
    """The `seed_base` of samples that give none. The first entry records it."""
    is_assumed: bool = True
    """The storage was not asked, and may have a ledger that says otherwise."""
    provisional: bool = False
    """Not binding yet: its last entry is not on the storage, or a rival's could still replace it."""
    awaited: list[tuple[int, str]] = field(default_factory=list)
    """The numbers and digests of the entries that would make it binding just as it is."""
    owner: str = ""
    """The name of the campaign that the storage belongs to."""
    unclaimed: bool = False
    """The entries on the storage are of format 1, and name no owner."""
    pins: older_codes.Pins = field(default_factory=dict)
    """Empty unless it was begun in an older format."""

    @property
    def is_binding(self) -> bool:
        """Whether results may be recorded. An entry of today's format first shuts earlier releases out."""
        return not self.provisional and self.format == names.FORMAT

    def chunks_of(self, sample: str) -> Sequence[Sequence[Member]]:
        return self.samples.get(sample, {}).get("chunks", ()) if sample else self.chunks

    def identity_of(self, sample: Sample) -> Mapping[str, Any]:
        """What is recorded of it that may never change, if anything."""
        return self.samples.get(sample.name, {}).get("identity", {}) if sample.name else self.identity

    def shares(self, sample: Sample) -> Shares:
        """How a sample's list falls into the events so far."""
        counts_repeats = sample.source == "table" and formats.numbered(self.first_format).equal_rows
        listed = sample.members if counts_repeats or sample.source != "table" else distinct(sample.members)
        return share_out(self.chunks_of(sample.origin), listed)

    def seed(self, combination: str, event: int) -> int:
        for first, count, seed in self.runs[combination]:
            if first <= event < first + count:
                return seed + event - first
        raise KeyError(event)

    def has_stored(self, seed: int) -> bool:
        """Whether the entries on the storage hand this seed out."""
        return any(0 < seed - int(base) <= count for base, count in self.stored.items())

    def add(self, entry: Mapping[str, Any]) -> None:
        if not self.entries:
            self.identity, self.first_format = entry["identity"], entry["format"]
            self.default_base = entry.get("default_base", 0)
        self.owner = entry.get("owner", self.owner)
        self.pins = {**entry.get("pins", {}), **self.pins}
        self.chunks = [*self.chunks, *entry["chunks"]]
        for name, news in entry.get("samples", {}).items():
            sample = self.samples.setdefault(name, {"identity": news["identity"], "chunks": []})
            sample["chunks"] = [*sample["chunks"], *news["chunks"]]
        for combination, first, count, *own in entry["runs"]:
            base = own[0] if own else self.identity["seed_base"]
            given = self.given.get(str(base), 0)
            self.runs.setdefault(combination, []).append([first, count, base + given + 1])
            self.given[str(base)] = given + count
        self.entries += 1


def addition(ledger: Ledger, spec: Spec) -> dict[str, Any] | None:
    """The entry that the ledger lacks to cover `spec`, if any."""
    news: dict[str, Any] = {"owner": spec.name} if _claims(ledger, spec) else {}
    if (default_base := ledger.default_base) is None:
        default_base = news["default_base"] = seeds.default_base(spec.name)
    if ledger.first_format < names.FORMAT and (pins := older_codes.unpinned(spec, ledger.pins)):
        news["pins"] = pins
    named = all(sample.name for sample in spec.samples)
    whole = Sample(source="samples", seed_base=0) if named else spec.samples[0]
    identity = _identity(whole, ledger.identity, default_base)
    if not ledger.is_assumed:
        seeds.refuse_shared_base(spec.samples, ledger.samples)
    runs: list[list[Any]] = []
    chunks: list[Sequence[Member]] = []
    given = dict(ledger.given)
    for sample in spec.samples:
        own = _identity(sample, ledger.identity_of(sample), default_base)
        if sample.seeds_of:
            if sample.name not in ledger.samples:
                news.setdefault("samples", {})[sample.name] = {"identity": own, "chunks": []}
            continue
        base, fresh = own["seed_base"], _new_chunks(ledger, sample)
        events = sample.count + len(ledger.chunks_of(sample.name)) + len(fresh)
        for combination in map(sample.combination, sample.windows()):
            wanted = range(sample.first, sample.first + events)
            for first, count in _gaps(wanted, ledger.runs.get(combination, [])):
                given[str(base)] = given.get(str(base), 0) + count
                runs.append([combination, first, count, base])
                if named:
                    news.setdefault("samples", {})[sample.name] = {"identity": own, "chunks": fresh}
                else:
                    chunks = fresh
    seeds.check_ranges(given)
    return empty_entry(identity) | {"runs": runs, "chunks": chunks, **news} if runs or news else None


def empty_entry(identity: Mapping[str, Any]) -> dict[str, Any]:
    """An entry that adds nothing, and only lengthens the chain."""
    return {"format": names.FORMAT, "identity": identity, "runs": [], "chunks": []}


def _new_chunks(ledger: Ledger, sample: Sample) -> list[Sequence[Member]]:
    known = ledger.chunks_of(sample.name)
    if sample.source == "table" and sample.per_job == 1 and any(len(chunk) > 1 for chunk in known):
        raise IdentityError(
            f"{sample.table}.per_job cannot be 1, as existing events have several rows", _ELSEWHERE
        )
    fresh = ledger.shares(sample).fresh
    if sample.upstream:
        fresh.sort(key=lambda member: natural(feed_key(member)))
    return [fresh[start : start + sample.per_job] for start in range(0, len(fresh), sample.per_job)]


def _claims(ledger: Ledger, spec: Spec) -> bool:
    """Whether the storage is to become this campaign's."""
    if ledger.owner in ("", spec.name, spec.renamed_from):
        return ledger.owner != spec.name
    raise IdentityError(
        f"{spec.storage} belongs to the campaign {ledger.owner!r}, and this is {spec.name!r}",
        f"Give it a `storage` folder of its own. To rename that campaign or take its results over, write "
        f'renamed_from = "{ledger.owner}" below `name`.',
    )


def _identity(sample: Sample, recorded: Mapping[str, Any], default_base: int) -> dict[str, Any]:
    """What may never change about a sample. It must agree with what is `recorded`."""
    identity = {
        "seed_base": recorded.get("seed_base", default_base)
        if sample.seed_base is None
        else sample.seed_base,
        "seeds_of": sample.seeds_of,
        "matrix": list(sample.matrix),
        "source": sample.source,
        "columns": sorted(sample.members[0]) if sample.source == "table" else [],
    }
    for name in _IDENTITY:
        if recorded and identity[name] != (before := recorded.get(name, "")):
            said = [repr(one) if name == "seeds_of" else one for one in (before, identity[name])]
            raise IdentityError(
                f"{_IDENTITY[name].format(sample.table)} changed from {said[0]} to {said[1]}, "
                "which would change the seeds of existing events",
                f"{_ELSEWHERE} {_IN_PLACE}" if identity["source"] == "samples" else _ELSEWHERE,
            )
    return identity


def _gaps(wanted: range, runs: Sequence[list[int]]) -> Iterator[tuple[int, int]]:
    start = wanted.start
    for first, count, _ in [*sorted(runs), (wanted.stop, 0, 0)]:
        if (stop := min(first, wanted.stop)) > start:
            yield start, stop - start
        start = max(start, first + count)
