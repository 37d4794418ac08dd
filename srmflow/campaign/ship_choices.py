"""Placeholders in `ship`. Each choice of files is a group of its own, so one never outdates another."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import msgspec

from srmflow.campaign import schema
from srmflow.campaign.groups import shared_placeholders
from srmflow.campaign.templates import checked
from srmflow.errors import UsageError
from srmflow.tasks.samples import SAMPLE, Sample
from srmflow.tasks.series import Series
from srmflow.tasks.spec import Group
from srmflow.tasks.windows import windows_of
from srmflow.tasks.workflow import placeholders

T = TypeVar("T", bound=schema.GroupTable)


def templates(table: schema.GroupTable, base: Path) -> list[str]:
    """The entries that have placeholders. A file that really has braces in its name is taken as it is."""
    entries = table.ship.items() if isinstance(table.ship, dict) else ((one, one) for one in table.ship)
    return [
        text
        for entry in entries
        if not os.path.exists(base / os.path.expanduser(entry[1]))
        for text in entry
        if re.search(r"\{.*\}", text)
    ]


def ship_choices(shape: Group, table: T, samples: Sequence[Sample], base: Path) -> Iterator[tuple[Group, T]]:
    """For each choice, the shape with its `window`, and the table with its `ship` filled in."""
    if not (texts := templates(table, base)):
        yield shape, table
        return
    examples, _ = shared_placeholders(shape, samples)
    used = {name for text in texts for name in placeholders(checked(text, examples))}
    seen = set()
    for sample, values in windows_of(shape, [(one, window) for one in samples for window in one.windows()]):
        fields = Series(shape, "", values, sample=sample).fields
        if of_one_event := used - fields.keys():
            raise UsageError(
                f"{{{min(of_one_event)}}} differs from event to event", "Put such files under `inputs`."
            )
        by_sample = not used <= {*values, *dict(shape.values)}
        keys = (used | {SAMPLE} if by_sample else used) - ({SAMPLE} if shape.sample else set())
        if (window := tuple(pair for pair in values.items() if pair[0] in keys)) not in seen:
            seen.add(window)
            yield (
                replace(shape, window=window),
                _filled(table, {one: one.format_map(fields) for one in texts}),
            )


def _filled(table: T, texts: Mapping[str, str]) -> T:
    if isinstance(table.ship, dict):
        named = {texts.get(name, name): texts.get(path, path) for name, path in table.ship.items()}
        return msgspec.structs.replace(table, ship=named)
    return msgspec.structs.replace(table, ship=[texts.get(path, path) for path in table.ship])
