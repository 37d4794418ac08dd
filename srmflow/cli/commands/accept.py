from typing import Annotated

import typer

from srmflow.cli import options, terminal
from srmflow.operations.context import Context
from srmflow.operations.result import Result


@options.command()
def accept(
    context: Context,
    tasks: options.Tasks = None,
    code: Annotated[str, typer.Option(metavar="HASH", help="Only this version, as `diff` names it.")] = "",
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why. It goes on record.")] = "",
) -> Result:
    """Keep stale results that a change does not affect.

    They then count as today's, with all that was made from them, until the next change. `srmflow diff`
    shows what you would accept.

    \b
    srmflow accept --reason 'only a message changed'
    srmflow accept events/0-5 --code 3f2a9c81d0b4
    """
    from srmflow.operations.accept import accept

    result = accept(context, tasks or (), code=code, reason=reason)
    terminal.say(str(result))
    return result
