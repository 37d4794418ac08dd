"""Keeps jobs that start together from calling the storage together, and delays no others."""

from __future__ import annotations

import os

from srmflow.worker.result import ad_text

OUTCOMES = "srmflow-outcomes"
"""A letter for each job of the DAG that has ended. HTCondor hands it over as it is when the job starts."""


def turn(place: int, ended: int, rate: float, longest: float) -> float:
    """Seconds to wait. Jobs start in the order of their places, so those between may be starting too."""
    return abs(place - ended) / rate % longest


def seconds_to_wait(place: int, rate: float, longest: float) -> float:
    """A job that has inherited its slot does not wait, since such jobs are spread out already."""
    if not longest or ad_text("_CONDOR_MACHINE_AD", "TotalClaimRunTime") not in ("", "0"):
        return 0.0
    return turn(place, os.path.getsize(OUTCOMES), rate, longest)
