"""Resource requests that fit what finished tasks used."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from srmflow.monitoring.usage import Usage

Weighted = Sequence[tuple[float, float]]
"""Values, each with the number of tasks that it stands for."""

_MIB = 1 << 20
_WORKER_MEMORY = 128 * _MIB
_SHORTEST_LIMIT = 600


class Advice(NamedTuple):
    """Requests for one table of a campaign file, as one writes them there."""

    table: str
    request_memory: str
    request_disk: str
    max_runtime: str


def quantile(values: Weighted, share: float) -> float:
    ordered = sorted(values)
    reached = list(itertools.accumulate(weight for _, weight in ordered))
    return next(
        value for (value, _), upto in zip(ordered, reached, strict=True) if upto >= share * reached[-1]
    )


def advise(table: str, usages: Sequence[Usage]) -> Advice:
    """Requests to suggest. Memory fits nearly all tasks, as a retry gets more; disk and time fit all."""
    memory = 1.25 * quantile([(usage.memory, usage.weight) for usage in usages], 0.99) + _WORKER_MEMORY
    disk = 2 * max(usage.moved for usage in usages)
    seconds = max(2 * max(usage.seconds for usage in usages), _SHORTEST_LIMIT)
    runtime = f"{math.ceil(seconds / 3600)}h" if seconds > 3000 else f"{10 * math.ceil(seconds / 600)}m"
    return Advice(table, _request(memory), _request(disk), runtime)


def _request(size: float) -> str:
    """Rounded up to 256 MiB, or from 4 GiB on to whole ones. HTCondor's MB and GB are binary."""
    megabytes = 256 * max(1, math.ceil(size / _MIB / 256))
    return (
        f"{math.ceil(megabytes / 1024)}GB" if megabytes > 4096 or not megabytes % 1024 else f"{megabytes}MB"
    )
