"""The numbers that a payload reports, and the file in which a step gets those of its parents."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Optional

from srmflow.worker.causes import Failure

FILE = "srmflow-metrics.json"
MAX_BYTES = 16 << 10
_LARGEST = 1e300
_FORM = 'Write one JSON object of numbers, such as {"events": 1000, "sumw": 998.2}.'

Metrics = Mapping[str, float]
Sums = Mapping[str, Optional[Metrics]]
"""By series, such as `events/ttbar`. None where a task that should have reported has not."""


def read(folder: Path, name: str) -> dict[str, float]:
    def refuse(fault: str) -> Failure:
        return Failure("invalid-output", f"the metrics file {name} {fault}", _FORM)

    if not (folder / name).is_file():
        raise Failure("missing-output", f"the payload did not write the metrics file {name}", _FORM)
    if (folder / name).stat().st_size > MAX_BYTES:
        raise refuse(f"is larger than {MAX_BYTES >> 10} KiB")
    try:
        pairs = json.loads((folder / name).read_bytes(), object_pairs_hook=tuple)
    except (ValueError, RecursionError) as error:
        raise refuse(f"is not JSON: {error}") from None
    if not isinstance(pairs, tuple):
        raise refuse("holds no JSON object")
    found: dict[str, float] = {}
    for key, value in pairs:
        if not key or not key.isprintable() or key in found:
            raise refuse(f"has the name {key!r} twice" if key in found else f"cannot have the name {key!r}")
        if type(value) not in (int, float) or not abs(value) < _LARGEST:
            raise refuse(f"gives no finite number for {key!r}")
        found[key] = value
    return found


def total(parts: Sequence[Metrics]) -> dict[str, float]:
    """Whole numbers stay whole."""
    columns: dict[str, list[float]] = {}
    for part in parts:
        for key, value in part.items():
            columns.setdefault(key, []).append(value)
    return {
        key: sum(values) if all(isinstance(value, int) for value in values) else math.fsum(values)
        for key, values in columns.items()
    }


def joined(parts: Iterable[Sums]) -> Sums:
    """A sum that lacks a task would scale a sample wrongly, so there is none."""
    by_series: dict[str, list[Metrics | None]] = {}
    for part in parts:
        for series, metrics in part.items():
            by_series.setdefault(series, []).append(metrics)
    return {
        series: None if None in found else total(list(filter(None, found)))
        for series, found in by_series.items()
    }
