"""`plan`, and what `run` and `submit` share with it: how a plan is told, and what it warns of."""

from collections.abc import Iterator
from dataclasses import field
from pathlib import Path
from typing import Any

from srmflow.errors import UsageError
from srmflow.operations.base import NO_SCRIPTS, Context, Result
from srmflow.planning import plan as planning
from srmflow.planning.mixtures import refuse_mixture
from srmflow.planning.planner import plan_all, plan_missing, refuse_old_results, survey_if_edited
from srmflow.planning.precision import doubts
from srmflow.render.text import count, some, tally
from srmflow.runners import registry
from srmflow.runners.base import HTCONDOR
from srmflow.tasks.mixtures import mixed_steps


class Tally(Result):
    """What the storage held when it was asked. Tasks are named by their ids."""

    total: int
    done: int
    missing: tuple[str, ...]
    excluded: tuple[str, ...]
    stale: tuple[str, ...]
    """Done, by older code or from older inputs."""
    remake: tuple[str, ...]
    """Done, and run again to bring back dropped files that a missing task needs."""


class Plan(Tally):
    dag: Path | None = None
    """The command writes one at once. From Python, call `write_dag`."""
    _plan: planning.Plan = field(repr=False, compare=False)

    def write_dag(self, *, set_aside: bool = False) -> Path | None:
        """A new DAG of the missing tasks, for `condor_submit_dag`. None if there are none.

        It refuses what `run` and `submit` refuse.
        """
        if self._plan.campaign.spec.described:
            raise UsageError(*NO_SCRIPTS)
        if not self.missing:
            return None
        _refuse_as_submit_would(self._plan, set_aside=set_aside)
        return registry.named(HTCONDOR).write_dag(self._plan)


def plan(context: Context, *, missing: bool, write: bool, set_aside: bool = False) -> Plan:
    """Where `submit` would refuse to start, the tasks are still told, but no DAG is written."""
    campaign = context.campaign()
    runner = registry.for_campaign(campaign)  # imported while the storage's client is still starting
    made = (plan_missing if missing else plan_all)(campaign)
    context.warn(*old_work(made))
    dag, fields = None, tally_fields(context, made)
    if not missing:  # also beside the JSON, in which every task then counts as missing
        context.say(fields.pop("_text"))
    try:
        _refuse_as_submit_would(made, set_aside=set_aside)
    except UsageError as refusal:
        context.warn(f"there is no DAG to run: {refusal.message}\n{refusal.remedy}")
    else:
        if write and made.missing and runner.name == HTCONDOR and (dag := runner.write_dag(made)):
            advice = f"Submit with `srmflow submit`, or by hand:\n  {runner.by_hand(dag)}"
            fields["_text"] = f"{headline(made)}\n{advice}" if missing else advice
    return Plan(**fields, dag=dag, _plan=made)


def _refuse_as_submit_would(made: planning.Plan, *, set_aside: bool) -> None:
    if made.survey and not set_aside:
        refuse_old_results(made.survey)
    if state := made.survey or survey_if_edited(made.campaign):
        refuse_mixture(made.campaign, state)


def tally_fields(context: Context, made: planning.Plan) -> dict[str, Any]:
    state = made.survey
    return {
        "total": len(made.workflow),
        "done": len(state.done) if state else 0,
        "missing": tuple(made.missing),
        "excluded": tuple(sorted(state.excluded)) if state else (),
        "stale": tuple(state.stale) if state else (),
        "remake": tuple(made.remake),
        "warnings": context.warnings,
        "_text": headline(made),
    }


def headline(made: planning.Plan) -> str:
    state, total = made.survey, len(made.workflow)
    if state is None:
        return f"Planned all {count(total, 'task')} without asking which are done. Workers skip those."
    text = tally(len(state.done), total, len(state.excluded))
    return f"{text}, {len(made.missing):,} missing: {some(made.missing)}" if made.missing else f"{text}."


def old_work(plan: planning.Plan) -> Iterator[str]:
    """Warnings of what earlier runs, or other campaigns, have left on the storage."""
    if (state := plan.survey) is None:
        return
    if state.stale:
        yield (
            f"stale, as the code or inputs have changed since: {some(state.stale, 3)}. "
            "See `srmflow diff`, and then `srmflow accept` or `srmflow redo --stale`."
        )
    if mixed := mixed_steps(state):
        yield f"made from a mixture of versions of the events: {some(mixed, 3)}."
    if plan.remake:
        yield f"made again, since missing tasks need their deleted outputs: {some(plan.remake, 3)}."
    for sample in state.workflow.spec.samples:
        if sample.upstream and not sample.members:
            yield f"{sample.table}.files: that campaign has no results yet."
    yield from doubts(state.workflow)
    if tasks := list(state.in_the_way.unrecorded):
        yield (
            f"files without a record stand at the paths of {count(len(tasks), 'task')}: "
            f"{some(tasks, 3)}. A run moves them to hidden names; `srmflow adopt` keeps good events."
        )
