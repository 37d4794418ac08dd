from dataclasses import dataclass

from srmflow.operations.context import Context
from srmflow.operations.result import Result
from srmflow.runners.condor import scheduler


@dataclass(frozen=True, kw_only=True)
class Cancellation(Result):
    cluster: int | None
    """None if nothing was in the queue."""
    _name: str


def cancel(context: Context) -> Cancellation:
    campaign = context.outline()
    cluster = scheduler.cancel(campaign)
    return Cancellation(cluster=cluster, _name=campaign.spec.name, warnings=context.warnings)
