"""What `plan`, `submit` and `run` say about a plan, before and after it ran."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from srmflow.cli.render import terminal
from srmflow.cli.render.terminal import count, some
from srmflow.planning.plan import Plan, make_plan
from srmflow.planning.planner import plan_missing
from srmflow.planning.prepare import Prepared
from srmflow.runners import breaker, journal

if TYPE_CHECKING:
    from srmflow.worker.outcome import Outcome


def fields(plan: Plan, **more: object) -> dict[str, object]:
    state = plan.survey
    return {
        "total": len(plan.workflow),
        "done": len(state.done) if state else 0,
        "missing": plan.missing,
        "excluded": sorted(state.excluded) if state else [],
        "stale": state.stale if state else [],
        "remake": plan.remake,
        **more,
    }


def headline(plan: Plan) -> str:
    state, tasks = plan.survey, count(len(plan.workflow), "task")
    if state is None:
        return f"Planned all {tasks} without asking which are done. Workers skip those."
    text = f"{len(state.done):,} of {tasks} done"
    text += f", {len(state.excluded):,} excluded" if state.excluded else ""
    return f"{text}, {len(plan.missing):,} missing: {some(plan.missing)}" if plan.missing else f"{text}."


def warn_of_old_work(plan: Plan) -> None:
    if (state := plan.survey) is None:
        return
    ledger = state.workflow.ledger
    if state.stale:
        terminal.warn(
            f"stale, as the code or inputs have changed since: {some(state.stale, 3)}. "
            "They stay done until you run `srmflow redo --stale`."
        )
    if plan.remake:
        terminal.warn(f"made again, since unfinished tasks need what they dropped: {some(plan.remake, 3)}.")
    for sample in state.workflow.spec.samples:
        if sample.upstream and not sample.members:
            terminal.warn(f"{sample.table}.files: that campaign has no finished outputs yet.")
    if ledger.owner != plan.campaign.spec.name:
        terminal.warn(
            f"the campaign {ledger.owner!r} uses this storage too, and its results count as this one's. "
            f'If it is the same campaign, write renamed_from = "{ledger.owner}" below `name`.'
        )
    elif state.stale and ledger.predates_owners and ledger.foreseen:
        terminal.warn("the storage does not say whose results these are: they may be another campaign's.")
    if state.unrecorded:
        terminal.warn(
            f"files without a record stand at the paths of {count(len(state.unrecorded), 'task')}: "
            f"{some(list(state.unrecorded), 3)}. Running sets them aside; `srmflow adopt` keeps good events."
        )


def heed(outcomes: Sequence["Outcome"], advice: str) -> None:
    """Show the warnings of the checks, and raise their failures."""
    from srmflow.preflight.check import refusal

    for outcome in outcomes:
        if outcome.status == "warning":
            terminal.warn(f"{outcome.message}. {outcome.remedy}")
    if error := refusal(outcomes):
        error.remedy += f"\n{advice}"
        raise error


def whole(prepared: Prepared) -> Plan:
    """The campaign's plan, whichever tasks were chosen."""
    plan, state, only = prepared
    return plan if only is None else make_plan(plan.campaign, plan.workflow, state)


def warn_of_choice(prepared: Prepared) -> None:
    plan, state, only = prepared
    warn_of_old_work(plan)
    if only is None:
        return
    if excluded := sorted(state.excluded & only):
        terminal.warn(f"excluded, so not run: {some(excluded)}. See `srmflow exclude --undo`.")
    for line in _blocked(plan, [task for node in plan.nodes if not node.parents for task in node.tasks]):
        terminal.warn(f"{line} Name its parents too.")


def conclude(
    ran: Plan,
    folder: Path | None,
    only: Collection[str] | None,
    as_json: bool,
    *,
    pilot: bool = False,
    **more: object,
) -> None:
    """Ask the storage what came of a plan, since only it knows. Exits 1 if a task is unfinished."""
    plan = plan_missing(ran.campaign) if folder else ran
    left = [task for task in plan.missing if only is None or task in only]
    if as_json:
        terminal.emit_json(fields(plan, **more))
    else:
        terminal.say("\n".join([headline(plan), *(_budget(plan) if pilot else ())]))
    if left and folder:
        for line in _reasons(plan, left, folder):
            terminal.tell(line)
        raise typer.Exit(1)


def _budget(plan: Plan) -> Iterator[str]:
    import time

    from srmflow.cli.render import costs
    from srmflow.monitoring.budget import budget
    from srmflow.monitoring.watch import follow

    return costs.lines(budget(plan.campaign, next(follow(plan.campaign, 0)), time.time()))


def _reasons(plan: Plan, left: Sequence[str], folder: Path) -> list[str]:
    from srmflow.cli.render.explanation import outline
    from srmflow.monitoring.failures import group_failures
    from srmflow.monitoring.machines import suspects

    attempts, wanted = journal.read_journal(folder), set(left)
    results = [result for result in attempts if result.task in wanted]
    lines = outline(group_failures(results, (), suspects([attempts])))
    lines += filter(
        None, [*_blocked(plan, left), *breaker.stopped_series(folder).values(), breaker.stopped(folder)]
    )
    return [*lines, "`srmflow why` has the details."]


def _blocked(plan: Plan, left: Sequence[str]) -> list[str]:
    lines: list[str] = []
    steps = [
        task for task in map(plan.workflow.task, left) if task.group.after or task.series.source == "campaign"
    ]
    for task in sorted(steps, key=lambda task: task.series.level > 0):
        if len(lines) < 3 and plan.survey and (short := plan.survey.readiness(task).short):
            rule = "" if task.group.is_events else f" (min_complete = {task.group.min_complete})"
            lines.append(f"{task.id} cannot run: {short}{rule}.")
    return lines
