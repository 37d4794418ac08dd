from srmflow.errors import SchedulerError
from srmflow.operations.base import Context, Result
from srmflow.runners import registry, rounds


class Cancellation(Result):
    cluster: int | None
    """None off HTCondor."""
    run: str | None
    """None if nothing was at work."""


def cancel(context: Context) -> Cancellation:
    campaign = context.without_tasks()
    ended, silence = None, None
    for runner in registry.in_use(campaign):
        try:
            ended = rounds.cancel(runner, campaign) or ended
        except SchedulerError as error:
            if runner.is_here():
                raise
            silence = error  # which matters only if no other runner has the campaign
    if ended:
        text = f"Removed {ended.label} and its jobs. `srmflow submit` resumes the campaign."
        return Cancellation(cluster=ended.cluster, run=ended.id, warnings=context.warnings, _text=text)
    if silence:
        raise silence
    text = f"{campaign.spec.name} is not in the queue."
    return Cancellation(cluster=None, run=None, warnings=context.warnings, _text=text)
