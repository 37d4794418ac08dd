from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from srmflow.operations.check import warn_or_raise
from srmflow.operations.context import Context
from srmflow.operations.plan import headline, tally_fields
from srmflow.operations.run import Run, begin, conclude, whole
from srmflow.preflight.check import preflight
from srmflow.render.text import some
from srmflow.runners import registry, rounds
from srmflow.runners.run_state import RunState
from srmflow.storage.store import Store
from srmflow.tasks.survey import Survey


@dataclass(frozen=True, kw_only=True)
class Submission(Run):
    """The whole campaign when it was submitted or, after waiting, at the end."""

    scheduler: str
    run: str | None = None
    """Its id there. None if nothing was left to submit."""
    dag: Path | None = None
    cluster: int | None = None


def submit(
    context: Context, tasks: Sequence[str], *, pilot: int | None, wait: bool, set_aside: bool, no_check: bool
) -> Submission:
    campaign = context.runnable()
    runner = registry.for_campaign(campaign)

    def vet(store: Store, state: Survey) -> None:
        rounds.joinable(runner, campaign, state.workflow)
        if not no_check:
            advice = "Nothing was submitted. If the jobs will fare better than this machine, pass --no-check."
            warn_or_raise(context, preflight(campaign, store, state), advice)

    prepared = begin(context, campaign, vet, tasks, pilot=pilot, set_aside=set_aside)
    plan, everything = prepared.plan, whole(prepared)
    fields = tally_fields(everything)
    if not plan.missing:
        return Submission(**fields, scheduler=runner.name, warnings=context.warnings)
    started = rounds.submit(runner, plan, prepared.only)
    chosen = "" if prepared.only is None else f" {some(plan.missing)}"
    context.say(headline(everything))
    assert started.folder
    if len(RunState.of(started.folder).rounds) > 1:
        context.say(f"Added what is new to the live run ({started.label}). Follow it with `srmflow status`.")
    else:
        context.say(f"Submitted{chosen} as {started.label}. Follow it with `srmflow status`.")
    if wait:
        with context.progress("Jobs") as progress:
            rounds.wait(runner, started, progress)
        fields = conclude(context, prepared, started, pilot=pilot)
    return Submission(
        **fields,
        scheduler=runner.name,
        run=started.id,
        dag=started.dag,
        cluster=started.cluster,
        warnings=context.warnings,
    )
