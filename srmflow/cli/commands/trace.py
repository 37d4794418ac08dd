from typing import Annotated

import typer

from srmflow.cli import options, terminal
from srmflow.operations.context import Context
from srmflow.operations.result import Result


@options.command(storage=True)
def trace(
    context: Context,
    tasks: Annotated[list[str], typer.Argument(metavar="TASK", help="An id or a step: plot events/17")],
) -> Result:
    """Show what made a result, back to the seeds.

    That is each command, script, environment and input, with accepted changes and exclusions, also in the
    campaigns that this one reads. Long lists are cut short, but not with --json.

    \b
    srmflow trace plot
    srmflow trace events/17 --json
    """
    from srmflow.operations.trace import trace

    result = trace(context, tasks)
    terminal.say(str(result))
    return result
