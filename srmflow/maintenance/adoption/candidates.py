"""Which old files look like whole results, from names and sizes alone."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from srmflow.manifest.done import in_commit_order
from srmflow.manifest.layout import Target
from srmflow.storage.backend import FOLDER
from srmflow.storage.store import Store
from srmflow.tasks.listings import TaskListing, list_series
from srmflow.tasks.series import Series, Task
from srmflow.tasks.spec import Output
from srmflow.tasks.workflow import Workflow
from srmflow.worker.outputs import local_name

_SIGMAS = 4
_LEAST_SHARE = 0.02
_LEAST_BYTES = 16


class OldFile(NamedTuple):
    name: str
    path: str
    size: int


class Candidate(NamedTuple):
    """An event whose files are on the storage without a record."""

    task: Task
    files: Sequence[OldFile]
    targets: tuple[Target, ...]


class LeftOut(NamedTuple):
    """An event that is not adopted, and why."""

    task: str
    kind: str
    """incomplete, empty, outlier, invalid, unreadable or recorded"""
    url: str
    detail: str


class Band(NamedTuple):
    """The usual sizes of one output."""

    low: float = 0
    median: float = 0
    high: float = math.inf


@dataclass
class Sorting:
    """The events, sorted into those that can be adopted and those that cannot."""

    candidates: list[Candidate] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)
    total: int = 0
    matched: int = 0
    """Events that have a file at one of their paths."""
    recorded: int = 0
    """Events that the manifest knows already: done, retired or excluded."""
    unmatched: list[str] = field(default_factory=list)
    """A path for each required output that no event of some window has."""


def usual_sizes(sizes: Sequence[int]) -> Band:
    """The band of usual sizes. It goes by ratio, with a spread that truncated files hardly move."""
    logs = [math.log(size) for size in sizes if size > 0]
    if len(logs) < 3:
        return Band()
    middle, deciles = statistics.median(logs), statistics.quantiles(logs, n=10)
    # Each is the standard deviation of a normal sample.
    sigma = min(
        1.483 * statistics.median(abs(log - middle) for log in logs), (deciles[-1] - deciles[0]) / 2.563
    )
    ratio = math.exp(max(_SIGMAS * sigma * (1 + 10 / len(logs)), _LEAST_SHARE))
    median = math.exp(middle)
    digits = min(_LEAST_BYTES, median / 3)  # a short text grows with the numbers in it
    return Band(min(median / ratio, median - digits), median, max(median * ratio, median + digits))


def sort_out(store: Store, workflow: Workflow, keep_outliers: bool) -> Sorting:
    sorting = Sorting()
    events = [series for series in workflow.series if series.group.is_events]
    for series, listings in zip(events, list_series(store, workflow, events), strict=True):
        _sort_series(store, workflow, series, list(listings), sorting, keep_outliers)
    return sorting


def _sort_series(
    store: Store, workflow: Workflow, series: Series, listings: list[TaskListing], into: Sorting, keep: bool
) -> None:
    filled = [[output.filled(workflow.fields(task)) for output in series.outputs] for task in series]
    held = [
        [_files(output, one.seen) for output in outputs]
        for outputs, one in zip(filled, listings, strict=True)
    ]
    bands = []
    for index, output in enumerate(series.outputs):
        # Recorded events count too, or a second run would take the truncated files for the norm.
        sizes = [_size(files[index]) for files in held if files[index]]
        is_log = output.name in (series.group.stdout, series.group.stderr)
        bands.append(Band() if keep or is_log else usual_sizes(sizes))
        if not sizes and not output.optional:
            into.unmatched.append(filled[0][index].to)
    into.total += len(series)
    for task, outputs, files, one in zip(series, filled, held, listings, strict=True):
        into.matched += any(files)
        if one.history.records or one.history.newer or one.history.excluded:
            into.recorded += 1
        elif any(files):
            flaws = (_flaw(store, task, *each) for each in zip(outputs, files, bands, strict=True))
            if flaw := next(filter(None, flaws), None):
                into.left_out.append(flaw)
            else:
                into.candidates.append(
                    Candidate(task, _in_commit_order(one.targets, files), tuple(one.targets))
                )


def _files(output: Output, seen: Mapping[str, int]) -> list[OldFile]:
    return [
        OldFile(name, path, size)
        for path, size in sorted(seen.items())
        if size != FOLDER and (name := local_name(output, path))
    ]


def _size(files: Sequence[OldFile]) -> int:
    return sum(file.size for file in files)


def _flaw(store: Store, task: Task, output: Output, files: Sequence[OldFile], band: Band) -> LeftOut | None:
    url, size = store.url(output.to), _size(files)
    if not files:
        return None if output.optional else LeftOut(task.id, "incomplete", url, "there is no such file")
    if not size:
        return None if output.allow_empty else LeftOut(task.id, "empty", url, "0 bytes")
    if band.low <= size <= band.high:
        return None
    return LeftOut(task.id, "outlier", url, f"{size:,} bytes, where the median is {band.median:,.0f}")


def _in_commit_order(targets: Sequence[Target], files: Sequence[Sequence[OldFile]]) -> list[OldFile]:
    order = in_commit_order(targets)
    pairs = sorted(zip(targets, files, strict=True), key=lambda pair: order.index(pair[0]))
    return list({file.path: file for _, some in pairs for file in some}.values())
