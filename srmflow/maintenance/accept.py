"""Puts on record that stale events are as good as today's."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from srmflow.campaign.description.writing import describe
from srmflow.campaign.model import Campaign
from srmflow.campaign.versions.kept import keep_todays
from srmflow.errors import UsageError
from srmflow.maintenance.exclusions import MAX_REASON
from srmflow.planning.access import opened
from srmflow.planning.selection import select, whole_code
from srmflow.storage.redact import mask
from srmflow.tasks.acceptances import UPSTREAM, write_acceptance
from srmflow.tasks.readiness import series_to_survey
from srmflow.tasks.series import Series, merged
from srmflow.tasks.surveying import survey


@dataclass(frozen=True, kw_only=True)
class AcceptedEvents:
    accepted: tuple[str, ...]
    """The events that are no longer stale."""
    codes: tuple[str, ...]
    """The fingerprints of the code that made them."""
    waiting: tuple[str, ...]
    """Events that stay stale, because what they read of another campaign is stale or unfinished there."""


def accept(
    campaign: Campaign, patterns: Sequence[str], *, code: str = "", reason: str = ""
) -> AcceptedEvents:
    """Accept the chosen stale events, or all. A step stands for the events that it was made from."""
    if len(reason) > MAX_REASON:
        raise UsageError(f"the reason has more than {MAX_REASON:,} characters", "Shorten it.")
    with opened(campaign) as (store, workflow):
        chosen: Collection[Series] = workflow.series
        if patterns:
            named = merged(task.alone() for task in select(workflow.series, patterns))
            chosen, _ = series_to_survey(workflow, named, trusting=False)
        state = survey(store, workflow)
        stale = [task for series in chosen for task in series if task.id in state.changes]
        if code:
            code = whole_code(code, {name.code for name in state.done.values()})
            stale = [task for task in stale if state.done[task.id].code == code]
        changes = [
            (task, state.done[task.id], change)
            for task in stale
            for change in state.changes[task.id]
            if change.kind != UPSTREAM
        ]
        if changes:
            write_acceptance(store, changes, mask(reason.strip()))
            keep_todays(campaign)
            describe(store, campaign, workflow.spec)  # so that readers judge by today's code too
    waiting = {task.id for task in stale if any(one.kind == UPSTREAM for one in state.changes[task.id])}
    accepted = tuple(task.id for task in stale if task.id not in waiting)
    return AcceptedEvents(
        accepted=accepted,
        codes=tuple(dict.fromkeys(state.done[task].code for task in accepted)),
        waiting=tuple(task.id for task in stale if task.id in waiting),
    )
