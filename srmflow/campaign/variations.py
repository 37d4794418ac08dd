"""Checks `seeds_of` and `until`, which make a sample's events follow another sample or a metric."""

import math
from collections.abc import Mapping
from dataclasses import replace

from srmflow.campaign import schema
from srmflow.campaign.key_errors import at, choices
from srmflow.errors import UsageError
from srmflow.tasks.samples import Sample, Until

_OF_THE_ORIGIN = ("count", "files", "table", "fileset", "seed_base", "until")


def variation(
    name: str, table: schema.SampleTable, events: schema.EventsTable, samples: Mapping[str, Sample]
) -> Sample:
    """The sample with `seeds_of`, without its own `values`. `samples` are those that have a source."""
    key = f"samples.{name}"
    if (origin := samples.get(table.seeds_of)) is None:
        raise UsageError(
            f"{key}.seeds_of: {table.seeds_of!r} is no sample with seeds of its own",
            choices(table.seeds_of, samples),
        )
    given = [word for word in _OF_THE_ORIGIN if getattr(table, word) is not None]
    given += [
        word
        for word in ("first", "per_job")
        if getattr(table, word) not in (getattr(events, word), getattr(origin, word))
    ]
    if given:
        raise UsageError(f"{key}.{given[0]}: with `seeds_of`, that of {table.seeds_of} holds", "Remove it.")
    own = {} if table.matrix == events.matrix else table.matrix
    matrix = {**origin.matrix, **{word: tuple(map(str, values)) for word, values in own.items()}}
    for word, values in origin.matrix.items():
        if extra := set(matrix[word]).difference(values):
            raise UsageError(
                f"{key}.matrix.{word}: {table.seeds_of} has no {min(extra)}", "Add it there too."
            )
    return replace(
        origin,
        name=name,
        seeds_of=table.seeds_of,
        matrix=dict(sorted(matrix.items())),
        seed_base=None,
        has_own_base=False,
        until=None,
    )


def with_until(sample: Sample, table: schema.EventsTable, events: schema.EventsTable) -> Sample:
    """The sample with its `until`, checked. One in `[events]` holds for the samples that have a `count`."""
    is_shared = bool(sample.name) and (table is events or table.until is None)
    if (given := table.until or events.until) is None or (is_shared and sample.source != "count"):
        return sample
    with at(f"{sample.table}.until"):
        if sample.source != "count":
            raise UsageError("only events with a `count` can grow", "Remove it.")
        if not table.metrics:
            raise UsageError(
                "the events report no metrics",
                f'Add metrics = {{ file = "m.json", mean = ["{given.metric}"] }}.',
            )
        text = str(given.error).replace(" ", "")
        try:
            error = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
        except ValueError:
            error = math.nan
        if not 0 < error < math.inf:
            raise UsageError(f"{given.error!r} is no error to reach", 'Write it like "1%" or 0.002.')
    return replace(sample, until=Until(given.metric, error, text.endswith("%"), given.start))
