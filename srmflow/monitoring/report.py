"""Gathers what `srmflow report` shows."""

from typing import NamedTuple

from srmflow.campaign.model import Campaign
from srmflow.monitoring.diagnosis import Diagnosis, explain
from srmflow.monitoring.task_states import observe, surveyed
from srmflow.monitoring.usage import SAMPLE, StepUsage


class Report(NamedTuple):
    campaign: Campaign
    diagnosis: Diagnosis
    steps: list[StepUsage]


def gather(campaign: Campaign) -> Report:
    """Raises StorageError: a page outlives an outage, so it must not rest on the journals alone."""
    now = surveyed(campaign, observe(campaign), SAMPLE)
    return Report(campaign, explain(now), list(now.usages))
