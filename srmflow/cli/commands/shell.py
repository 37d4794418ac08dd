from pathlib import Path
from typing import Annotated

import typer

from srmflow.cli import options, terminal
from srmflow.operations.context import Context
from srmflow.render.text import DEFAULT_FILE


def shell(
    task: Annotated[str, typer.Argument(metavar="TASK", help="One task, such as events/17.")],
    command: Annotated[
        list[str] | None, typer.Argument(metavar="[-- COMMAND]", help="Run this in place of a shell.")
    ] = None,
    folder: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Make the folder there. Default: the state folder.")
    ] = None,
    file: options.File = DEFAULT_FILE,
) -> None:
    """Open a shell in a task's folder, with its inputs, seed and environment.

    There, ./srmflow-command runs the task's command. Nothing is stored, and the folder is kept.

    \b
    srmflow shell events/17
    srmflow shell events/17 -- ./srmflow-command
    srmflow shell events/17 -- gdb --args ./simulate 17
    """
    from srmflow.operations.shell import shell

    raise typer.Exit(shell(Context(file=file, tell=terminal.tell), task, command or (), folder=folder))
