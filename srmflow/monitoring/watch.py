"""Follows a plan, and spares the storage: between two surveys, the journal says what has finished."""

import time
from collections.abc import Iterator
from dataclasses import replace

from srmflow.campaign.model import Campaign
from srmflow.monitoring.activity import Activity, observe
from srmflow.monitoring.task_states import CampaignStatus, read_status

SURVEY_SECONDS = 600
_SAMPLE = 48
"""Records of each step, where no journal has measured its tasks."""


def follow(campaign: Campaign, interval: float) -> Iterator[CampaignStatus]:
    """Ends with a fresh survey once no run is at work, and at once if none is known."""
    surveyed, asked = read_status(campaign, observe(campaign), _SAMPLE), time.monotonic()
    yield surveyed
    live = surveyed.activity.live
    while live:
        time.sleep(interval)
        activity = observe(campaign)
        live = activity.live or bool(activity.scheduler_error)  # it may be restarting
        if not live or time.monotonic() - asked > SURVEY_SECONDS:
            surveyed, asked = read_status(campaign, activity, _SAMPLE), time.monotonic()
        yield carried_on(surveyed, activity)


def carried_on(surveyed: CampaignStatus, activity: Activity) -> CampaignStatus:
    known = surveyed.activity.journals
    news = (one for plan, journal in activity.journals.items() for one in journal[len(known.get(plan, ())) :])
    finished = frozenset(result.task for result in news if result.status in ("done", "skipped"))
    return replace(surveyed, activity=activity, since_survey=finished)
