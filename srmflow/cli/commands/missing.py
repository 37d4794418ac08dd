from typing import Annotated

import typer

from srmflow.cli import options
from srmflow.cli.render import terminal
from srmflow.cli.site import Manifest, bare_store
from srmflow.errors import UsageError


def missing(
    storage: Annotated[str, typer.Option(metavar="URL", help="As given to `wrap`.")],
    ids: Annotated[str, typer.Option(metavar="RANGES", help="Such as 1-5000, or 1-10,17.")],
    manifest: Manifest = None,
    connections: options.Connections = None,
    as_json: options.AsJson = False,
) -> None:
    """Print the unfinished ids of events that run under `wrap`.

    \b
    srmflow missing --storage root://se.example.org//store/me/run1 --ids 1-5000 > todo.txt
    """
    from srmflow.campaign.schema import MAX_TASKS
    from srmflow.planning.selection import parse_ranges
    from srmflow.planning.wrapped import missing_ids

    ranges = parse_ranges(ids)
    if not ranges or not all(ranges):
        raise UsageError(f"--ids: {ids!r} is not a range of numbers", "Write it like 1-5000, or 1-10,17.")
    if sum(map(len, ranges)) > MAX_TASKS:
        raise UsageError(f"--ids: over the limit of {MAX_TASKS:,} events", "Ask in parts.")
    numbers = sorted(set().union(*ranges))
    with bare_store(storage, manifest, connections) as store:
        found = missing_ids(store, numbers)
    if as_json:
        terminal.emit_json({"total": len(numbers), "missing": found})
    elif found:
        terminal.say("\n".join(map(str, found)))
