from collections.abc import Sequence
from pathlib import Path

from srmflow.campaign.model import Campaign
from srmflow.operations.base import Context
from srmflow.operations.check import warn_or_raise
from srmflow.operations.plan import tally_fields
from srmflow.operations.run import Run, begin, conclude, whole
from srmflow.preflight.check import preflight
from srmflow.render.text import some
from srmflow.runners import registry, rounds
from srmflow.runners.run_state import RunState
from srmflow.storage.store import Store
from srmflow.tasks.survey import Survey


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
    def vet(campaign: Campaign, store: Store, state: Survey) -> None:
        rounds.joinable(registry.for_campaign(campaign), campaign, state.workflow)
        if not no_check:
            advice = "Nothing was submitted. If the jobs will fare better than this machine, pass --no-check."
            warn_or_raise(context, preflight(campaign, store, state), advice)

    prepared = begin(context, vet, tasks, pilot=pilot, set_aside=set_aside)
    plan, runner = prepared.plan, registry.for_campaign(prepared.plan.campaign)
    fields = tally_fields(context, whole(prepared))
    if not plan.missing:
        return Submission(**fields, scheduler=runner.name)
    started = rounds.submit(runner, plan, prepared.only)
    assert started.folder
    if len(RunState.of(started.folder).rounds) > 1:
        news = f"Added what is new to the live run ({started.label})"
    elif prepared.only is None:
        news = f"Submitted as {started.label}"
    else:
        news = f"Submitted {some(plan.missing)} as {started.label}"
    fields["_text"] += f"\n{news}. Follow it with `srmflow status`."
    if wait:
        context.say(fields["_text"])
        with context.progress("Jobs") as progress:
            rounds.wait(runner, started, progress)
        fields = conclude(context, prepared, started, pilot=pilot)
    return Submission(
        **fields, scheduler=runner.name, run=started.id, dag=started.dag, cluster=started.cluster
    )
