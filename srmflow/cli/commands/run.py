from typing import Annotated

import typer

from srmflow.cli import options, terminal
from srmflow.operations.context import Context
from srmflow.operations.result import Result


@options.command()
def run(
    context: Context,
    tasks: options.Tasks = None,
    jobs: Annotated[
        int, typer.Option("-j", "--jobs", min=1, max=1024, metavar="N", help="Jobs at once.")
    ] = 1,
    pilot: options.Pilot = None,
    set_aside: options.SetAside = False,
    no_check: Annotated[bool, typer.Option("--no-check", help="Start even if an input is missing.")] = False,
) -> Result:
    """Run the unfinished tasks on this machine, without a scheduler.

    Jobs work under $TMPDIR. If you name one task, you see its output.

    \b
    srmflow run -j 8
    srmflow run events/17
    """
    from srmflow.operations.run import run

    result = run(
        context, tasks or (), jobs=jobs, pilot=pilot, set_aside=set_aside, no_check=no_check, echo=True
    )
    terminal.say(str(result))
    terminal.tell(*result._troubles)
    return result
