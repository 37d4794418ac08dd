import sys
from typing import Annotated

import typer

from srmflow.cli import options, terminal
from srmflow.operations.context import Context
from srmflow.operations.result import Result
from srmflow.render.text import json_line


@options.command(storage=True)
def status(
    context: Context,
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Refresh until the run ends.")] = False,
    interval: Annotated[
        int, typer.Option(min=1, max=86400, metavar="SECONDS", help="Between two refreshes.")
    ] = 15,
    as_json: options.AsJson = False,
) -> Result:
    """Count the tasks in each state, and estimate the time left and the cost of the whole.

    It works without the scheduler, and says what it then cannot know.

    \b
    srmflow status
    srmflow status --watch
    srmflow status --json | jq .failed
    """
    from rich.console import Console

    from srmflow.operations.status import status

    for result in status(context, interval):
        if watch and not as_json and sys.stdout.isatty():
            Console().clear()
            terminal.tell(*(f"warning: {text}" for text in result.warnings))
        terminal.say(json_line(result.to_json()) if as_json else f"{result}\n" if watch else str(result))
        if not watch:
            break
    return result
