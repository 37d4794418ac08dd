from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from srmflow.cli import options
from srmflow.cli.render import terminal

if TYPE_CHECKING:
    from srmflow.campaign.model import Campaign
    from srmflow.storage.store import Store
    from srmflow.tasks.survey import Survey


def submit(
    tasks: options.Tasks = None,
    pilot: options.Pilot = None,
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
    srmflow submit --pilot 3 --wait
    srmflow submit events/17 events/20-29
    srmflow submit --wait && srmflow audit
    """
    from srmflow.cli.render import summary
    from srmflow.planning.prepare import prepare
    from srmflow.runners.condor import scheduler
    from srmflow.runners.condor.dag import write_dag

    campaign = options.load(file)
    vet = partial(_vet, campaign, no_check)
    prepared = prepare(campaign, vet, tasks or (), pilot=pilot or 0, set_aside=set_aside)
    plan, whole, only = prepared.plan, summary.whole(prepared), prepared.only
    summary.warn_of_choice(prepared)
    if not plan.missing:
        summary.conclude(whole, None, only, as_json, dag=None, cluster=None)
        return
    dag = write_dag(plan)
    cluster = scheduler.submit(plan.campaign, dag)
    report = terminal.tell if as_json else terminal.say
    chosen = "" if only is None else f" {terminal.some(plan.missing)}"
    report(summary.headline(whole))
    report(f"Submitted{chosen} as cluster {cluster}. Follow it with `srmflow status`.")
    if wait:
        with terminal.progress("Jobs") as progress:
            scheduler.wait(cluster, dag, lambda done, failed, total: progress(done + failed, total))
        summary.conclude(plan, dag.parent, only, as_json, pilot=bool(pilot), dag=str(dag), cluster=cluster)
    elif as_json:
        terminal.emit_json(summary.fields(whole, dag=str(dag), cluster=cluster))


def _vet(campaign: "Campaign", no_check: bool, store: "Store", state: "Survey") -> None:
    from srmflow.cli.render import summary
    from srmflow.preflight.check import preflight
    from srmflow.runners.condor.scheduler import refuse_if_live

    refuse_if_live(campaign)
    if not no_check:
        advice = "Nothing was submitted. If the jobs will fare better than this machine, pass --no-check."
        summary.heed(preflight(campaign, store, state), advice)
