from typing import Annotated

import typer

from srmflow.cli import options, terminal
from srmflow.errors import UsageError
from srmflow.operations.context import Context
from srmflow.operations.result import Result
from srmflow.render.text import json_line


@options.command()
def logs(
    context: Context,
    task: Annotated[str, typer.Argument(metavar="TASK", help="One task, such as events/17.")],
    follow: Annotated[
        bool, typer.Option("-f", "--follow", help="Wait for its job to start, and stay until it ends.")
    ] = False,
    as_json: options.AsJson = False,
) -> Result:
    """Show a task's standard output and error, while it runs and afterwards.

    \b
    srmflow logs events/17
    srmflow logs events/17 -f
    """
    from srmflow.operations.logs import logs

    if not as_json:
        return logs(context, task, follow=follow, write=terminal.write)
    if follow:
        raise UsageError("--json prints one object, so it cannot follow a job", "Leave out -f or --json.")
    result = logs(context, task, follow=False)
    terminal.say(json_line(result.to_json()))
    return result
