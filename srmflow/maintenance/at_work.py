"""Whether a storage's campaign has jobs, wherever they were started: the delete guard's first question."""

import os
import socket
from pathlib import Path

from srmflow.campaign.model import Campaign
from srmflow.errors import SchedulerError, UsageError
from srmflow.monitoring.activity import observe
from srmflow.planning.submitters import Submitter, submitters
from srmflow.storage.store import Store
from srmflow.tasks import ledger
from srmflow.tasks.spec import Spec
from srmflow.tasks.surveying import survey
from srmflow.tasks.workflow import Workflow


def refuse_if_at_work(
    store: Store, workflow: Workflow | None, campaign: Campaign | None, *, force: bool = False
) -> None:
    """Raise if jobs may be running. `force` is the user's word where no scheduler can be asked."""
    if campaign is None:  # the scheduler still knows its jobs by these two names
        campaign = _without_tasks(ledger.load(store).owner or "the campaign", store.root, os.devnull)
    _refuse_seen(campaign, force=force)
    for other in sorted(submitters(store) - {Submitter.here(campaign)}):
        if os.path.isdir(other.state_dir):
            _refuse_seen(_without_tasks(other.name, other.storage, other.state_dir), force=force)
        is_in_sight = other.host == socket.gethostname() or os.path.exists(other.mark)
        if not (force or is_in_sight) and _may_have_work(store, workflow):
            raise SchedulerError(
                f"jobs of {other.name} may be running: it was run from {other.state_dir} on {other.host}",
                "Give the command there. If you know that no job runs, pass --force.",
            )


def _without_tasks(name: str, storage: str, state_dir: str) -> Campaign:
    return Campaign(Path(os.devnull), Spec(name, storage, ()), {}, Path(state_dir))


def _refuse_seen(campaign: Campaign, *, force: bool) -> None:
    activity, name = observe(campaign), campaign.spec.name
    if activity.live or activity.jobs:
        where = f"in the queue, as {activity.queued.label}" if activity.queued else "running"
        raise UsageError(f"{name} is still {where}", "Let it end, or end it with `srmflow cancel`.")
    if activity.scheduler_error and not force:
        raise SchedulerError(
            f"jobs of {name} may be running: {activity.scheduler_error}", "If none is, pass --force."
        )


def _may_have_work(store: Store, workflow: Workflow | None) -> bool:
    return workflow is None or bool(survey(store, workflow).unfinished)
