"""Where a campaign's seeds start, which seed a step gets, and what keeps seeds from repeating."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence

from srmflow.errors import UsageError
from srmflow.manifest import names
from srmflow.tasks.samples import Sample

MAX_SEED = 2**31 - 1
USUAL_LIMIT = 900_000_000
"""The largest seed that Pythia takes. Only a high `seed_base` leads beyond it."""
_MARGIN = 20_000_000
"""Kept free at both ends: below for the small seeds of adopted events, and above for a campaign to grow."""


class IdentityError(UsageError):
    """An edit of the campaign would change what an existing event is."""


def default_base(campaign: str) -> int:
    """The `seed_base` that a new campaign of this name records, if its file gives none."""
    return _scattered(campaign) // 1000 * 1000


def step_seed(event_seed: int, step: str) -> int:
    """The event's seed, moved by a distance that follows from the step's name. No two events share it."""
    below, size = (0, USUAL_LIMIT) if event_seed <= USUAL_LIMIT else (USUAL_LIMIT, MAX_SEED - USUAL_LIMIT)
    return below + (event_seed - below - 1 + _scattered(f"step {step}")) % size + 1


def _scattered(text: str) -> int:
    return _MARGIN + int(names.digest(text), 16) % (USUAL_LIMIT - 2 * _MARGIN)


def check_ranges(given: Mapping[str, int]) -> None:
    """Refuse seeds that would overlap or overflow. `given` has the number that each base hands out."""
    spans = sorted((int(base), int(base) + count) for base, count in given.items() if count)
    if spans and max(last for _, last in spans) > MAX_SEED:
        raise IdentityError(f"events.seed_base: the seeds would pass {MAX_SEED}", "Lower seed_base.")
    for (base, last), (other, _) in zip(spans, spans[1:]):
        if last > other:
            raise IdentityError(
                f"seed_base: the seeds after {base} would run into those after {other}",
                "Put the new events in a sample whose `seed_base` is further away.",
            )


def refuse_shared_base(samples: Sequence[Sample], recorded: Container[str]) -> None:
    """Refuse two samples with one `seed_base`: they would take turns, and not get the same seeds.

    Earlier releases allowed it, so samples that are `recorded` in the ledger may stay.
    """
    for sample in (one for one in samples if one.has_own_base):
        for other in (one for one in samples if one.seed_base == sample.seed_base and one is not sample):
            if not (sample.name in recorded and other.name in recorded):
                raise IdentityError(
                    f"{sample.table}.seed_base: {other.table} has {sample.seed_base} too",
                    f'For the same seeds, write seeds_of = "{other.name}" in place of its source and '
                    "`seed_base`. For other seeds, remove `seed_base`.",
                )
