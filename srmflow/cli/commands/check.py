from typing import Annotated

import typer

from srmflow.cli import options
from srmflow.cli.render import terminal
from srmflow.errors import UsageError


def check(
    no_scheduler: Annotated[
        bool, typer.Option("--no-scheduler", help="Leave HTCondor out, as for `srmflow run`.")
    ] = False,
    job: Annotated[
        bool, typer.Option("--job", help="Also send one job, which reports what a machine of the pool has.")
    ] = False,
    file: options.CampaignFile = options.DEFAULT_FILE,
    as_json: options.AsJson = False,
) -> None:
    """Try the setup before any job does.

    That is the client, the credential, the storage, the inputs and the scheduler. It writes one small file
    to the storage, and removes it.

    \b
    srmflow check
    srmflow check --job
    srmflow check --no-scheduler --json
    """
    from dataclasses import asdict

    from srmflow.preflight.check import check as run_checks
    from srmflow.preflight.check import refusal
    from srmflow.preflight.trial_job import try_job

    if job and no_scheduler:
        raise UsageError("--job needs the scheduler", "Leave out --job or --no-scheduler.")
    campaign = options.load(file)
    outcomes = run_checks(campaign, scheduler=not no_scheduler)
    if job and not any(one.check == "scheduler" and one.status == "failure" for one in outcomes):
        terminal.tell("Sending one job, which has to wait its turn. Ctrl-C takes it back.")
        outcomes += try_job(campaign)
    error = refusal(outcomes)
    if as_json:
        terminal.emit_json({"ok": error is None, "checks": list(map(asdict, outcomes))})
    else:
        width = max(11, *(len(outcome.check) for outcome in outcomes))
        for outcome in outcomes:
            terminal.say(f"{outcome.status:<8} {outcome.check:<{width}} {outcome.message}")
            if outcome.remedy:
                terminal.say(f"{'':<{width + 9}} {outcome.remedy}")
    raise typer.Exit(error.exit_status if error else 0)
