from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from srmflow.cli import options
from srmflow.cli.render import terminal

if TYPE_CHECKING:
    from srmflow.campaign.model import Campaign
    from srmflow.preflight.outcome import Outcome
    from srmflow.storage.store import Store
    from srmflow.tasks.survey import Survey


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
    from srmflow.planning.prepare import prepare
    from srmflow.runners.condor import scheduler
    from srmflow.runners.condor.dag import write_dag

    campaign = options.load(file)
    plan = prepare(campaign, partial(_vet, campaign, no_check), set_aside=set_aside).plan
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


def _vet(campaign: "Campaign", no_check: bool, store: "Store", state: "Survey") -> None:
    from srmflow.preflight.check import preflight
    from srmflow.runners.condor.scheduler import refuse_if_live

    refuse_if_live(campaign)
    if not no_check:
        _heed(preflight(campaign, store, state))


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
