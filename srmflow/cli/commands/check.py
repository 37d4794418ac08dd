from typing import Annotated

import typer

from srmflow.cli import options, terminal
from srmflow.operations.context import Context
from srmflow.operations.result import Result


@options.command()
def check(
    context: Context,
    no_scheduler: Annotated[
        bool, typer.Option("--no-scheduler", help="Leave the scheduler out, as for `srmflow run`.")
    ] = False,
    job: Annotated[
        bool, typer.Option("--job", help="Also send one job, which reports what a machine of the pool has.")
    ] = False,
) -> Result:
    """Try the setup before any job does.

    That is the client, the credential, the storage, the inputs and the scheduler. It writes one small file
    to the storage, and removes it.

    \b
    srmflow check
    srmflow check --job
    srmflow check --no-scheduler --json
    """
    from srmflow.operations.check import check

    result = check(context, no_scheduler=no_scheduler, job=job)
    width = max(11, *(len(outcome.check) for outcome in result.checks))
    for outcome in result.checks:
        terminal.say(f"{outcome.status:<8} {outcome.check:<{width}} {outcome.message}")
        if outcome.remedy:
            terminal.say(f"{'':<{width + 9}} {outcome.remedy}")
    return result
