"""Gathers what `srmflow report` shows."""

from typing import NamedTuple

from srmflow.campaign.model import Campaign
from srmflow.monitoring.diagnosis import Diagnosis, explain
from srmflow.monitoring.task_states import Situation, observe
from srmflow.monitoring.usage import StepUsage, measure
from srmflow.planning.access import opened
from srmflow.tasks.survey import survey


class Report(NamedTuple):
    campaign: Campaign
    diagnosis: Diagnosis
    steps: list[StepUsage]


def gather(campaign: Campaign) -> Report:
    """Raises StorageError: a page outlives an outage, so it must not rest on the journals alone."""
    activity = observe(campaign)
    with opened(campaign) as (store, workflow):
        state = survey(store, workflow)
        now = Situation(workflow, activity, state)
        return Report(campaign, explain(now), list(measure(store, now, state)))
