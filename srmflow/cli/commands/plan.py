from typing import Annotated

import typer

from srmflow.cli import options, terminal
from srmflow.operations.context import Context
from srmflow.operations.result import Result


@options.command(connections=True)
def plan(
    context: Context,
    missing: Annotated[
        bool, typer.Option("--missing", help="Ask the storage, and plan only what is unfinished.")
    ] = False,
    set_aside: options.SetAside = False,
) -> Result:
    """Write a new DAG, and say how to submit it.

    \b
    srmflow plan --missing
    srmflow plan --missing --json | jq -r '.missing[]'
    """
    if missing:
        context.head_start()

    from srmflow.operations.plan import plan

    result = plan(context, missing=missing, write=True, set_aside=set_aside)
    (terminal.say if missing else context.say)(str(result))
    if result.dag:
        terminal.say(f"Submit with `srmflow submit`, or by hand:\n  {result._by_hand}")
    return result
