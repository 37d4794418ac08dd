"""`run`, and the beginning and the end that `submit` shares with it."""

import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from srmflow.campaign.model import Campaign
from srmflow.errors import UsageError
from srmflow.maintenance.accept import accept
from srmflow.maintenance.redo import redo
from srmflow.operations.base import Context
from srmflow.operations.check import warn_or_raise
from srmflow.operations.plan import Tally, headline, old_work, tally_fields
from srmflow.planning.access import opened, silent
from srmflow.planning.mixtures import MixtureError
from srmflow.planning.plan import Plan, make_plan
from srmflow.planning.planner import plan_missing
from srmflow.planning.precision import doubts
from srmflow.planning.prepare import Prepared, prepare
from srmflow.preflight.inputs import inputs
from srmflow.preflight.variables import withheld_variables
from srmflow.render.text import count, some
from srmflow.runners import journal, rounds
from srmflow.runners.base import Round
from srmflow.runners.local.runner import LocalRunner
from srmflow.runners.policy import breaker
from srmflow.runners.run_state import RunState
from srmflow.storage.store import Store
from srmflow.storage.trace import is_verbose
from srmflow.tasks.survey import Survey

Vet = Callable[[Campaign, Store, Survey], None]
"""The checks before a run. It raises to refuse it."""


class Run(Tally):
    """The whole campaign after a run, whichever tasks were chosen."""


def run(
    context: Context,
    tasks: Sequence[str],
    *,
    jobs: int,
    pilot: int | None,
    set_aside: bool,
    no_check: bool,
    echo: bool = False,
) -> Run:
    """With `echo`, the output of a single task goes to standard error."""

    def vet(campaign: Campaign, store: Store, state: Survey) -> None:
        if not no_check:
            outcomes = [*inputs(store, state), *withheld_variables(campaign, state, local=True)]
            warn_or_raise(context, outcomes, "Nothing was run. To run all the same, pass --no-check.")

    if jobs < 1:
        raise UsageError(f"jobs: {jobs} is less than 1", "Say how many may run at once.")
    prepared = begin(context, vet, tasks, pilot=pilot, set_aside=set_aside)
    if not prepared.plan.missing:
        return Run(**tally_fields(context, whole(prepared)))
    echo = echo and (is_verbose() or len(prepared.only or ()) == 1)
    runner = LocalRunner(jobs, echo=echo)
    started = rounds.submit(runner, prepared.plan, prepared.only)
    with nullcontext(silent) if echo else context.progress("Running") as progress:
        runner.wait(started, progress)
    return Run(**conclude(context, prepared, started, pilot=pilot))


def begin(
    context: Context, vet: Vet, tasks: Sequence[str], *, pilot: int | None, set_aside: bool
) -> Prepared:
    """Plan the chosen tasks, and warn of those that will not run."""
    if pilot is not None and pilot < 1:
        raise UsageError(f"pilot: {pilot} is less than 1", "Say how many events to try.")
    campaign = context.runnable()
    try:
        prepared = prepare(campaign, partial(vet, campaign), tasks, pilot=pilot or 0, set_aside=set_aside)
    except MixtureError as mixture:
        _ask_to_settle(context, campaign, mixture)
        campaign = context.runnable()  # its files may have been edited while the question stood
        prepared = prepare(campaign, partial(vet, campaign), tasks, pilot=pilot or 0, set_aside=set_aside)
    plan, state, only = prepared
    context.warn(*old_work(plan))
    if only is not None:
        if excluded := sorted(state.excluded & only):
            context.warn(f"excluded, so not run: {some(excluded)}. See `srmflow exclude --undo`.")
        first = [task for node in plan.nodes if not node.parents for task in node.tasks]
        context.warn(*(f"{line} Name its parents too." for line in _blocked(plan, first)))
    return prepared


def _ask_to_settle(context: Context, campaign: Campaign, mixture: MixtureError) -> None:
    """At a terminal, have the user accept or redo what would be mixed. Elsewhere, raise."""
    if context.ask is None or not mixture.events:
        raise mixture
    context.tell(mixture.message)
    answer = context.ask(
        "Keep them, as the change does not affect them [a], make them again [r], or stop [n]?"
    )
    if answer.lower() in ("a", "accept"):
        context.tell(f"Accepted {count(len(accept(campaign, mixture.events).accepted), 'result')}.")
    elif answer.lower() in ("r", "redo"):
        with opened(campaign) as (store, workflow), context.progress("Redo") as progress:
            retired = redo(store, workflow, mixture.events, stale=True, progress=progress)
        context.tell(f"To be made again: {count(len(retired.tasks), 'result')}.")
    else:
        raise UsageError("nothing was started", mixture.remedy)


def whole(prepared: Prepared) -> Plan:
    """The campaign's plan, whichever tasks were chosen."""
    plan, state, only = prepared
    return plan if only is None else make_plan(plan.campaign, plan.workflow, state)


def conclude(context: Context, prepared: Prepared, started: Round, *, pilot: int | None) -> dict[str, Any]:
    """The fields of a `Run`. They come from the storage, since only it knows what is done."""
    plan = plan_missing(prepared.plan.campaign)
    context.warn(*(text for text in doubts(plan.workflow) if text not in context.warnings))
    left = [task for task in plan.missing if prepared.only is None or task in prepared.only]
    assert started.folder
    return tally_fields(context, plan) | {
        "exit_status": 1 if left else 0,
        "_text": "\n".join([headline(plan), *(_budget(plan.campaign) if pilot else ())]),
        "_hints": _troubles(plan, left, RunState.of(started.folder).rounds) if left else (),
    }


def _budget(campaign: Campaign) -> list[str]:
    from srmflow.monitoring.budget import budget
    from srmflow.monitoring.watch import follow
    from srmflow.render import costs

    return list(costs.lines(budget(campaign, next(follow(campaign, 0)), time.time())))


def _troubles(plan: Plan, left: Sequence[str], folders: Sequence[Path]) -> list[str]:
    from srmflow.monitoring.failures import group_failures
    from srmflow.monitoring.machines import suspects
    from srmflow.render.explanation import outline

    attempts, wanted = [one for folder in folders for one in journal.read_journal(folder)], set(left)
    results = [result for result in attempts if result.task in wanted]
    lines = outline(group_failures(results, (), suspects([attempts])))
    lines += _blocked(plan, left)
    for folder in folders:
        lines += filter(None, [*breaker.stopped_series(folder).values(), breaker.stopped(folder)])
    return [*lines, "`srmflow why` has the details."]


def _blocked(plan: Plan, left: Sequence[str]) -> list[str]:
    """The first few tasks that lack parents."""
    lines: list[str] = []
    steps = [
        task for task in map(plan.workflow.task, left) if task.group.after or task.series.source == "campaign"
    ]
    for task in sorted(steps, key=lambda task: task.series.level > 0):
        if len(lines) < 3 and plan.survey and (short := plan.survey.readiness(task).short):
            rule = "" if task.group.is_events else f" (min_complete = {task.group.min_complete})"
            lines.append(f"{task.id} cannot run: {short}{rule}.")
    return lines
