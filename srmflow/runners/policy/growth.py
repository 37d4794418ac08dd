"""How much more memory, disk or time a job asks for after it ran out."""

import math

UNITS = {"memory": "MB", "disk": "KB", "time": "s"}
"""The causes of failure that a larger request may heal."""
_HEADROOM = 1.25


def larger(*, had: float, used: float, first: float, max_growth: float) -> int | None:
    """Twice what the job `had`, or more if it `used` more. None at `max_growth` times `first`."""
    amount = min(max(2 * had, _HEADROOM * used), first * max_growth)
    return math.ceil(amount) if amount > had else None
