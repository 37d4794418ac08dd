"""Whether a job that failed gets another attempt, under `run` and in a DAG alike."""

from collections.abc import Iterable

from srmflow.worker.causes import CAUSES

HOPELESS_STATUSES = tuple(cause.status for cause in CAUSES.values() if cause.permanent and cause.status)
"""A worker exits with one of these only if none of its failures may heal. For the shell's use."""


def try_again(causes: Iterable[str], attempt: int, retries: int, *, may_match: bool = False) -> bool:
    """`causes` are those of the job's failed tasks, and `attempt` counts from 0.

    `may_match` is for a job that no machine took: its next attempt differs, or the pool is only busy.
    """
    return attempt < retries and any(may_match or not CAUSES[cause].permanent for cause in causes)
