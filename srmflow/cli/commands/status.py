from typing import Annotated

import typer

from srmflow.cli import options
from srmflow.cli.render import terminal
from srmflow.errors import SrmflowError


def status(
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Refresh until the DAG ends.")] = False,
    interval: Annotated[
        int, typer.Option(min=1, max=86400, metavar="SECONDS", help="Between two refreshes.")
    ] = 15,
    file: options.CampaignFile = options.DEFAULT_FILE,
    as_json: options.AsJson = False,
) -> None:
    """Count the tasks in each state, and estimate the time left.

    It works without the scheduler, and says what it then cannot know.

    \b
    srmflow status
    srmflow status --watch
    srmflow status --json | jq .failed
    """
    import itertools
    import sys
    import time

    from rich.console import Console

    from srmflow.cli.render import overview
    from srmflow.monitoring.watch import follow

    warned: list[str] = []
    for now in itertools.islice(follow(options.load(file), interval), None if watch else 1):
        redraw = watch and not as_json and sys.stdout.isatty()
        if redraw:
            Console().clear()
        if redraw or now.warnings != warned:
            for gap in (warned := now.warnings):
                terminal.warn(gap)
        if as_json:
            terminal.emit_json(overview.fields(now, time.time()))
        else:
            terminal.say("\n".join(overview.lines(now, time.time())) + "\n" * watch)
        sys.stdout.flush()
    if now.storage_error:
        raise typer.Exit(SrmflowError.exit_status)
