from srmflow.cli import options
from srmflow.cli.render import terminal


def renew(file: options.CampaignFile = options.DEFAULT_FILE, as_json: options.AsJson = False) -> None:
    """Hand your present proxy and token to the DAG in the queue.

    \b
    srmflow renew
    voms-proxy-init --voms example.org --valid 96:00 && srmflow renew
    """
    from srmflow.campaign.load import load_outline
    from srmflow.runners.condor import credential_copies, scheduler

    campaign = load_outline(file)
    plans = scheduler.live_plans(campaign)
    renewed = credential_copies.renew(plans[-1]) if plans else []
    if as_json:
        terminal.emit_json({"renewed": [{"kind": one.kind, "expires": one.expires} for one in renewed]})
    elif renewed:
        terminal.say(f"Jobs now get {' and '.join(one.name for one in renewed)}.")
    else:
        terminal.say(f"{campaign.spec.name} has no DAG in the queue that carries a credential.")
