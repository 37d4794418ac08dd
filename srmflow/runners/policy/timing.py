"""The times that every cluster gives its jobs, and that srmflow gives a scheduler."""

RUN_SHARE = 0.9
"""How much of its time limit a job with checkpoints may run. The rest is for its checkpoint."""
OUTAGE_SECONDS = 900
"""How long a scheduler may be silent. One that restarts keeps its jobs."""
CANCEL_SECONDS = 30
"""How long `cancel` waits for the jobs to leave."""


def stagger(jobs: int, starts_per_second: float) -> float:
    """The seconds over which so many jobs spread their start, to spare the storage."""
    return min(jobs, 1000) / starts_per_second if jobs > 100 else 0.0
