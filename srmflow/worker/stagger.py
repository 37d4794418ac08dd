"""Keeps jobs that start together from calling the storage together, and delays no others."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from pathlib import Path

OUTCOMES = "srmflow-outcomes"
"""A letter for each job of the DAG that has ended. HTCondor hands it over as it is when the job starts."""


def turn(place: int, ended: int, rate: float, longest: float) -> float:
    """Seconds to wait. Jobs start in the order of their places, so those between may be starting too."""
    return abs(place - ended) / rate % longest


def seconds_to_wait(place: int, rate: float, longest: float) -> float:
    if not longest or _follows_another():
        return 0.0
    return turn(place, os.path.getsize(OUTCOMES), rate, longest)


def _follows_another() -> bool:
    """Whether the job has inherited its slot. Such jobs are spread out already."""
    with suppress(OSError, KeyError):
        ad = Path(os.environ["_CONDOR_MACHINE_AD"]).read_text(errors="replace")
        return re.search(r"^TotalClaimRunTime = [1-9]", ad, re.MULTILINE) is not None
    return False
