from srmflow.cli import options
from srmflow.cli.render import terminal


def cancel(file: options.CampaignFile = options.DEFAULT_FILE, as_json: options.AsJson = False) -> None:
    """Remove the campaign's DAG and its jobs from the queue. Finished tasks stay done.

    \b
    srmflow cancel
    srmflow cancel && srmflow submit
    """
    from srmflow.campaign.load import load_outline
    from srmflow.runners.condor import scheduler

    campaign = load_outline(file)
    cluster = scheduler.cancel(campaign)
    if as_json:
        terminal.emit_json({"cluster": cluster})
    elif cluster is None:
        terminal.say(f"{campaign.spec.name} is not in the queue.")
    else:
        terminal.say(f"Removed cluster {cluster} and its jobs. `srmflow submit` resumes the campaign.")
