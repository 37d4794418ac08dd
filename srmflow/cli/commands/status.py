from typing import Annotated

import typer

from srmflow.cli import options, site
from srmflow.cli.render import terminal
from srmflow.errors import SrmflowError


def status(
    watch: Annotated[
        bool, typer.Option("--watch", "-w", help="Refresh until the DAG or `run` ends.")
    ] = False,
    interval: Annotated[
        int, typer.Option(min=1, max=86400, metavar="SECONDS", help="Between two refreshes.")
    ] = 15,
    storage: site.Storage = None,
    manifest: site.Manifest = None,
    file: options.CampaignFile = options.DEFAULT_FILE,
    as_json: options.AsJson = False,
) -> None:
    """Count the tasks in each state, and estimate the time left and the cost of the whole.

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

    from srmflow.cli.render import costs, overview
    from srmflow.monitoring.budget import budget
    from srmflow.monitoring.watch import follow

    warned: list[str] = []
    campaign = site.campaign_of(file, storage, manifest)
    for now in itertools.islice(follow(campaign, interval), None if watch else 1):
        spent = budget(campaign, now, clock := time.time())
        redraw = watch and not as_json and sys.stdout.isatty()
        if redraw:
            Console().clear()
        if redraw or now.warnings != warned:
            for gap in (warned := now.warnings):
                terminal.warn(gap)
        if as_json:
            terminal.emit_json(overview.fields(now, clock) | {"budget": costs.fields(spent)})
        else:
            terminal.say("\n".join([*overview.lines(now, clock), *costs.lines(spent)]) + "\n" * watch)
        sys.stdout.flush()
    if now.storage_error:
        raise typer.Exit(SrmflowError.exit_status)
