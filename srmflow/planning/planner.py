"""Makes plans, with or without asking the storage."""

import os
from collections.abc import Collection
from contextlib import suppress

from srmflow.campaign.collisions import check_paths
from srmflow.campaign.model import Campaign
from srmflow.campaign.versions.kept import has_kept_others
from srmflow.errors import UsageError
from srmflow.manifest.names import ROOT
from srmflow.planning.access import opened
from srmflow.planning.plan import Plan, make_plan
from srmflow.planning.transferred import with_transferred
from srmflow.storage import urls
from srmflow.storage.store import Store
from srmflow.tasks.ledger import IdentityError, Ledger, projected
from srmflow.tasks.survey import Survey
from srmflow.tasks.surveying import survey
from srmflow.tasks.takeover import find_claims
from srmflow.tasks.workflow import Workflow

MANY_UNRECORDED = 100
"""So many files without records are no accident, even beside a manifest: `adopt` has not finished."""


def plan_missing(campaign: Campaign) -> Plan:
    with opened(campaign) as (store, workflow):
        return make_plan(campaign, workflow, survey_for_plan(store, workflow))


def survey_for_plan(store: Store, workflow: Workflow) -> Survey:
    """A survey that also finds who else has recorded the files in a task's way, so that no job has to."""
    _check_paths_again(workflow)
    state = survey(store, workflow)
    state.in_the_way.claims = find_claims(store, state.in_the_way.paths, state.done)
    state.in_the_way.unrecorded = {
        task: files
        for task, files in state.in_the_way.unrecorded.items()
        if task not in state.in_the_way.claims
    }
    return state


def _check_paths_again(workflow: Workflow) -> None:
    """Check the output paths with the storage's numbers and seeds. The loader saw those of a new one."""
    by_seed = any("seed" in output.to for group in workflow.spec.groups for output in group.outputs)
    if workflow.ledger.stored and (by_seed or any(series.source != "count" for series in workflow.series)):
        check_paths(workflow)


def plan_all(campaign: Campaign) -> Plan:
    spec = campaign.spec
    if all(sample.source == "count" and not (sample.has_own_base or sample.until) for sample in spec.samples):
        return make_plan(campaign, with_transferred(Workflow(spec, projected(Ledger(), spec))), None)
    with opened(campaign) as (_, workflow):  # only the storage knows which events these have
        _check_paths_again(workflow)
        return make_plan(campaign, workflow, None)


def survey_if_edited(campaign: Campaign) -> Survey | None:
    """A survey for a plan that does not ask what is done, and must still make no mixture.

    The storage is asked if that costs no connection, or if other code has been run from this folder.
    """
    records = campaign.spec.manifest or campaign.spec.storage
    if not ((urls.is_local(records) and os.path.isdir(records)) or has_kept_others(campaign)):
        return None
    with suppress(IdentityError), opened(campaign) as (store, workflow):  # the jobs refuse such a storage
        return survey(store, workflow) if store.stat(ROOT) else None
    return None


def refuse_old_results(state: Survey, only: Collection[str] | None = None) -> None:
    tasks = [task for task in state.in_the_way.unrecorded if only is None or task in only]
    if tasks and (not state.has_records or len(tasks) >= MANY_UNRECORDED):
        raise UsageError(
            f"the storage holds files without a record for {len(tasks):,} of the tasks, "
            f"such as {min(state.in_the_way.unrecorded[tasks[0]])} for {tasks[0]}",
            "Keep old events with `srmflow adopt`, or pass --set-aside to move the files away and compute.",
        )
