"""Whether a job that failed gets another attempt, on every runner.

The callers are `local/scheduling.py`, `batch/turn.py` and `condor/post.py`. A storage call that fails within
an attempt is retried by `storage/retry.py`.
"""

from collections.abc import Iterable

from srmflow.worker.causes import CAUSES

HOPELESS_STATUSES = tuple(cause.status for cause in CAUSES.values() if cause.permanent and cause.status)
"""A worker's exit statuses that get no retry, for `wrappers/srmflow-post`, which spares itself Python."""


NOT_THE_MACHINE = ("memory", "removed", "no-match")
"""The causes after which a retry need not avoid the machine."""


def try_again(causes: Iterable[str], attempt: int, retries: int, *, may_match: bool = False) -> bool:
    """Whether retries are left, and one of the `causes` may heal. `attempt` counts from 0.

    `may_match` is for a job that no machine took: its next attempt differs, or the pool is only busy.
    """
    return attempt < retries and any(may_match or not CAUSES[cause].permanent for cause in causes)
