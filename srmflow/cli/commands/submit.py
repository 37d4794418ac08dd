from typing import Annotated

import typer

from srmflow.cli import options, terminal
from srmflow.operations.context import Context
from srmflow.operations.result import Result


@options.command()
def submit(
    context: Context,
    tasks: options.Tasks = None,
    pilot: options.Pilot = None,
    wait: Annotated[
        bool, typer.Option("--wait", help="Stay until the run ends. Ctrl-C leaves it running.")
    ] = False,
    set_aside: options.SetAside = False,
    no_check: Annotated[
        bool, typer.Option("--no-check", help="Submit without the trials of `srmflow check`.")
    ] = False,
) -> Result:
    """Check the setup, and hand the unfinished tasks to the scheduler.

    \b
    srmflow submit
    srmflow submit --pilot 3 --wait
    srmflow submit events/17 events/20-29
    srmflow submit --wait && srmflow audit
    """
    from srmflow.operations.submit import submit

    result = submit(context, tasks or (), pilot=pilot, wait=wait, set_aside=set_aside, no_check=no_check)
    if wait or result.run is None:  # otherwise all was said at the moment of submitting
        terminal.say(str(result))
    terminal.tell(*result._troubles)
    return result
