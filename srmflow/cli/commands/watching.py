"""The commands that show how a campaign goes."""

import sys
from pathlib import Path

import typer

from srmflow.cli import options, terminal
from srmflow.cli.options import flag
from srmflow.errors import UsageError
from srmflow.operations.base import Context, Result
from srmflow.render.text import DEFAULT_FILE, json_line


@options.command(storage=True)
def status(
    context: Context,
    watch: bool = flag("--watch", "-w", help="Refresh until the run ends."),
    interval: int = typer.Option(15, min=1, max=86400, metavar="SECONDS", help="Between two refreshes."),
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

    if not watch:
        return next(status(context, interval))
    for result in status(context, interval):
        if not as_json and sys.stdout.isatty():
            Console().clear()
            terminal.tell(*(f"warning: {text}" for text in result.warnings))
        terminal.say(json_line(result.to_json()) if as_json else f"{result}\n")
    raise typer.Exit(result.exit_status)


@options.command()
def why(context: Context, tasks: options.Tasks = None) -> Result:
    """Say why tasks failed or wait, and what to do about it.

    Failures are grouped by cause and host. If the storage is down, the journals still answer.

    \b
    srmflow why
    srmflow why events/17
    srmflow why --json | jq -r '.failures[] | select(.blame == "storage") | .tasks[]'
    """
    from srmflow.operations.why import why

    return why(context, tasks or ())


@options.command()
def logs(
    context: Context,
    task: options.Task,
    follow: bool = flag("-f", "--follow", help="Wait for its job to start, and stay until it ends."),
    as_json: options.AsJson = False,
) -> Result:
    """Show a task's standard output and error, while it runs and afterwards.

    \b
    srmflow logs events/17
    srmflow logs events/17 -f
    """
    from srmflow.operations.logs import logs

    if as_json and follow:
        raise UsageError("--json prints one object, so it cannot follow a job", "Leave out -f or --json.")
    return logs(context, task, follow=follow, write=None if as_json else terminal.write)


def shell(
    task: options.Task,
    command: list[str] | None = typer.Argument(
        None, metavar="[-- COMMAND]", help="Run this in place of a shell."
    ),
    folder: Path | None = typer.Option(
        None, metavar="DIR", help="Make the folder there. Default: the state folder."
    ),
    file: options.File = DEFAULT_FILE,
    verbose: options.Verbose = False,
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


@options.command(storage=True)
def report(
    context: Context,
    output: Path | None = typer.Option(
        None, "-o", "--output", metavar="FILE", help="Default: report.html, in the state folder or here."
    ),
) -> Result:
    """Write an HTML page of the figures, progress, failures and resources.

    The page needs no other file and no network.

    \b
    srmflow report
    srmflow report -o ~/public_html/auau.html
    """
    from srmflow.operations.report import report

    return report(context, output)
