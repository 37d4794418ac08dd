"""Prepares a run: what `submit` and `run` both do before their first job starts."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from srmflow.campaign.description.writing import describe
from srmflow.campaign.model import Campaign
from srmflow.campaign.versions.kept import keep_todays
from srmflow.planning.access import bind_seeds, opened
from srmflow.planning.mixtures import refuse_mixture
from srmflow.planning.plan import Plan, make_plan
from srmflow.planning.planner import refuse_old_results, survey_for_plan
from srmflow.planning.reported import CACHE, refuse_misspelt_metrics
from srmflow.planning.selection import first_missing, select
from srmflow.planning.submitters import note_submitter
from srmflow.storage.store import Store
from srmflow.tasks.dropping import sweep
from srmflow.tasks.survey import Survey

Vet = Callable[[Store, Survey], None]
"""The runner's own checks. It raises to refuse the run, before anything is written to the storage.

Of the unfinished tasks, its survey has only the chosen ones.
"""


class Prepared(NamedTuple):
    plan: Plan
    state: Survey
    only: set[str] | None
    """The chosen tasks. None for the whole campaign."""


def prepare(
    campaign: Campaign, vet: Vet, tasks: Sequence[str] = (), *, pilot: int = 0, set_aside: bool = False
) -> Prepared:
    with opened(campaign) as (store, workflow):
        only = {task.id for task in select(workflow.series, tasks)} if tasks else None
        state = survey_for_plan(store, workflow)
        if pilot:
            only = first_missing(state, pilot, only)
        if not set_aside:
            refuse_old_results(state, only)
        refuse_mixture(campaign, state, only)
        refuse_misspelt_metrics(store, state, campaign.state_dir / campaign.spec.name / CACHE)
        if to_run := {task: why for task, why in state.unfinished.items() if only is None or task in only}:
            vet(store, replace(state, unfinished=to_run))
        if to_run or campaign.spec.renamed_from or workflow.ledger.pins:
            workflow = bind_seeds(store, workflow)
        if workflow.ledger.pins:
            keep_todays(campaign)  # so that `diff` knows what they stand for
        if to_run or state.has_records:
            describe(store, campaign, workflow.spec)
        if to_run:
            note_submitter(store, campaign)
        sweep(store, state)
    return Prepared(make_plan(campaign, workflow, state, only), state, only)
