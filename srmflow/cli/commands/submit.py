from typing import TYPE_CHECKING, Annotated

import typer

from srmflow.cli import options
from srmflow.cli.render import terminal

if TYPE_CHECKING:
    from srmflow.campaign.model import Campaign
    from srmflow.planning.plan import Plan
    from srmflow.preflight.outcome import Outcome


def submit(
    wait: Annotated[
        bool, typer.Option("--wait", help="Stay until the DAG ends. Ctrl-C leaves it running.")
    ] = False,
    set_aside: options.SetAside = False,
    no_check: Annotated[
        bool, typer.Option("--no-check", help="Submit without the trials of `srmflow check`.")
    ] = False,
    file: options.CampaignFile = options.DEFAULT_FILE,
    as_json: options.AsJson = False,
) -> None:
    """Check the setup, and hand the unfinished tasks to HTCondor.

    \b
    srmflow submit
    srmflow submit --wait && srmflow audit
    """
    from srmflow.cli.render import summary
    from srmflow.runners.condor import scheduler
    from srmflow.runners.condor.dag import write_dag

    plan = _checked_plan(options.load(file), set_aside, no_check)
    summary.warn_of_old_work(plan)
    if not plan.missing:
        summary.conclude(plan, None, None, as_json, dag=None, cluster=None)
        return
    dag = write_dag(plan)
    cluster = scheduler.submit(plan.campaign, dag)
    report = terminal.tell if as_json else terminal.say
    report(f"{summary.headline(plan)}\nSubmitted as cluster {cluster}. Follow it with `srmflow status`.")
    if wait:
        with terminal.progress("Jobs") as progress:
            scheduler.wait(cluster, dag, lambda done, failed, total: progress(done + failed, total))
        summary.conclude(plan, dag.parent, None, as_json, dag=str(dag), cluster=cluster)
    elif as_json:
        terminal.emit_json(summary.fields(plan, dag=str(dag), cluster=cluster))


def _checked_plan(campaign: "Campaign", set_aside: bool, no_check: bool) -> "Plan":
    from srmflow.planning.access import bind_seeds, opened
    from srmflow.planning.plan import make_plan
    from srmflow.planning.planner import refuse_old_results
    from srmflow.preflight.check import preflight
    from srmflow.runners.condor.scheduler import refuse_if_live
    from srmflow.tasks.survey import survey

    with opened(campaign) as (store, workflow):
        state = survey(store, workflow)
        if not set_aside:
            refuse_old_results(state)
        if state.unfinished:
            refuse_if_live(campaign)
            if not no_check:
                _heed(preflight(campaign, store, state))
            workflow = bind_seeds(store, workflow)
    return make_plan(campaign, workflow, state)


def _heed(outcomes: list["Outcome"]) -> None:
    from srmflow.preflight.check import refusal

    for outcome in outcomes:
        if outcome.status == "warning":
            terminal.warn(f"{outcome.message}. {outcome.remedy}")
    if error := refusal(outcomes):
        error.remedy += (
            "\nNothing was submitted. If the jobs will fare better than this machine, pass --no-check."
        )
        raise error
