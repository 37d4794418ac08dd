from typing import Annotated

import typer

from srmflow.cli import options
from srmflow.cli.render import terminal


def check(
    no_scheduler: Annotated[
        bool, typer.Option("--no-scheduler", help="Leave HTCondor out, as for `srmflow run`.")
    ] = False,
    file: options.CampaignFile = options.DEFAULT_FILE,
    as_json: options.AsJson = False,
) -> None:
    """Try the setup before any job does.

    That is the client, the credential, the storage, the inputs and the scheduler. It writes one small file
    to the storage, and removes it.

    \b
    srmflow check
    srmflow check --no-scheduler --json
    """
    from dataclasses import asdict

    from srmflow.preflight.check import check as run_checks
    from srmflow.preflight.check import refusal

    outcomes = run_checks(options.load(file), scheduler=not no_scheduler)
    error = refusal(outcomes)
    if as_json:
        terminal.emit_json({"ok": error is None, "checks": list(map(asdict, outcomes))})
    else:
        for outcome in outcomes:
            terminal.say(f"{outcome.status:<8} {outcome.check:<11} {outcome.message}")
            if outcome.remedy:
                terminal.say(f"{'':<20} {outcome.remedy}")
    raise typer.Exit(error.exit_status if error else 0)
