"""The numbers that a payload reports, and their sums and means over tasks."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Optional, TypeVar

from srmflow.errors import UsageError
from srmflow.worker.causes import Failure

FILE = "srmflow-metrics.json"
MAX_BYTES = 16 << 10
_LARGEST = 1e300
_FORM = 'Write one JSON object of numbers, such as {"events": 1000, "sumw": 998.2}.'


class Mean(NamedTuple):
    """Of one metric over some tasks, each with the same weight."""

    mean: float
    spread: float | None
    """The sample's standard deviation. None for a single task."""
    error: float | None
    """The standard error of the mean. None for a single task."""
    tasks: int


T = TypeVar("T")
Metrics = Mapping[str, float]
Sums = Mapping[str, Optional[Metrics]]
"""By series, such as `events/ttbar`. None where a task that should have reported has not."""
Means = Mapping[str, Optional[Mapping[str, Mean]]]
"""By series, as `Sums`."""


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


def refuse_misspelt(key: str, wanted: Collection[str], reported: Collection[str]) -> None:
    """Refuse a name under the campaign's `key` that no task reports, if they report one much like it.

    That one would be summed in its place. Any other name may be of a metric that only some tasks have.
    """
    others = {name.lower(): name for name in reported if name not in wanted}
    for name in wanted:
        if name not in reported:
            import difflib  # which nearly every job can do without

            if close := difflib.get_close_matches(name.lower(), others, n=1, cutoff=0.75):
                raise UsageError(
                    f"`{key}` names the metric {name!r}, which no task reports",
                    f"Did you mean {others[close[0]]}? Correct it in the campaign file.",
                )


def total(parts: Sequence[Metrics], without: Collection[str] = ()) -> dict[str, float]:
    """The sum of each metric. Whole numbers stay whole."""
    return {
        key: sum(values) if all(isinstance(value, int) for value in values) else math.fsum(values)
        for key, values in _columns(parts).items()
        if key not in without
    }


def means(parts: Sequence[Metrics], names: Collection[str]) -> dict[str, Mean]:
    """The mean of each metric in `names`, over the tasks that report it."""
    return pooled([{key: Mean(part[key], None, None, 1) for key in names if key in part} for part in parts])


def pooled(parts: Sequence[Mapping[str, Mean]]) -> dict[str, Mean]:
    """The means of several sets of tasks as those of one set, so that batches change no figure."""
    found = {}
    for key, some in _columns(parts).items():
        tasks, first = sum(one.tasks for one in some), some[0].mean
        # Differences, since a sum of squares loses a spread that is small beside the mean.
        mean = first + math.fsum((one.mean - first) * (one.tasks / tasks) for one in some)
        if tasks == 1:
            found[key] = Mean(mean, None, None, 1)
            continue
        within = ((one.spread or 0) * math.sqrt((one.tasks - 1) / (tasks - 1)) for one in some)
        between = ((one.mean - mean) * math.sqrt(one.tasks / (tasks - 1)) for one in some)
        spread = math.hypot(*within, *between)
        found[key] = Mean(mean, spread, spread / math.sqrt(tasks), tasks)
    return found


def recorded_means(stored: Mapping[str, Sequence[Any]] | None) -> dict[str, Mean] | None:
    """The means in a record's JSON, where each is a list."""
    return None if stored is None else {key: Mean(*numbers) for key, numbers in stored.items()}


def joined(parts: Iterable[Mapping[str, T | None]], combine: Callable[[list[T]], T]) -> dict[str, T | None]:
    """Combine the parts series by series. A series that lacks a task gets None, not a figure too small."""
    return {
        series: None if None in found else combine([one for one in found if one is not None])
        for series, found in _columns(parts).items()
    }


def _columns(parts: Iterable[Mapping[str, T]]) -> dict[str, list[T]]:
    columns: dict[str, list[T]] = {}
    for part in parts:
        for key, value in part.items():
            columns.setdefault(key, []).append(value)
    return columns
