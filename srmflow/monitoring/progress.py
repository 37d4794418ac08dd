"""How far a campaign is, and how fast it goes."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from srmflow.monitoring.task_states import STATES, UNKNOWN, CampaignStatus, Row
from srmflow.worker.result import AttemptResult

COUNTS = (*STATES, UNKNOWN, "stale", "total")
"""Stale tasks are done too. The others add up to the total."""
MAX_ROWS = 100
"""A longer table is summed by step."""
_TO_COME = ("running", "idle", "held", "waiting", "missing")
_RECENT_SECONDS = 3600
_RECENT_TASKS = 50


class Pace(NamedTuple):
    per_hour: float | None
    seconds_left: float | None


def total(some: Iterable[Row]) -> Counter[str]:
    return sum((row.counts for row in some), Counter())


def at_most(limit: int, some: Sequence[Row]) -> Sequence[Row]:
    """The rows or, if there are more than `limit`, one for each step."""
    if len(some) <= limit:
        return some
    steps = dict.fromkeys(row.step for row in some)
    return [Row(step, step, {}, total(row for row in some if row.step == step)) for step in steps]


def pace(now: CampaignStatus, clock: float) -> Pace:
    """The rate and the time left. There is an estimate only while a plan goes on starting jobs."""
    activity = now.activity
    live = activity.live
    per_hour = rate(activity.current, clock if live else None)
    if not (per_hour and live and now.survey) or activity.stopped:
        return Pace(per_hour, None)
    left = sum(state in _TO_COME and activity.has_planned(task) for task, state in now.states.items())
    return Pace(per_hour, 3600 * left / per_hour)


def rate(journal: Sequence[AttemptResult], until: float | None) -> float | None:
    """Tasks finished an hour: over the last hour or the last 50 tasks, whichever reaches further back."""
    done = [result for result in journal if result.status == "done"]
    if not done:
        return None
    ends = sorted(result.ended for result in done)
    end = max(ends[-1], until or 0)
    began = min(result.started for result in done)
    earlier = ends[-_RECENT_TASKS - 1] if len(ends) > _RECENT_TASKS else began
    start = max(began, min(end - _RECENT_SECONDS, earlier))
    return 3600 * sum(ended > start for ended in ends) / (end - start) if end > start else None
