from typing import Annotated

import typer

from srmflow.cli import options, terminal
from srmflow.operations.context import Context
from srmflow.render.text import json_line


def missing(
    storage: Annotated[str, typer.Option(metavar="URL", help="As given to `wrap`.")],
    ids: Annotated[str, typer.Option(metavar="RANGES", help="Such as 1-5000, or 1-10,17.")],
    manifest: options.Manifest = None,
    connections: options.Connections = None,
    as_json: options.AsJson = False,
) -> None:
    """Print the unfinished ids of events that run under `wrap`.

    \b
    srmflow missing --storage root://se.example.org//store/me/run1 --ids 1-5000 > todo.txt
    """
    from srmflow.operations.missing import missing

    result = missing(Context(storage=storage, manifest=manifest, connections=connections), ids)
    terminal.say(*([json_line(result.to_json())] if as_json else map(str, result.missing)))
