"""The commands for those who keep their own submit file."""

import sys
from pathlib import Path

import typer

from srmflow.cli import options, terminal
from srmflow.operations.base import Context


def wrap() -> None:
    """Run one command under the worker, with no campaign file."""
    from srmflow.operations.wrap import wrap

    raise typer.Exit(wrap(sys.argv[sys.argv.index("wrap") + 1 :]))


def bundle(
    output: Path = typer.Option(..., "-o", "--output", metavar="FILE", help="Where to write it."),
    verbose: options.Verbose = False,
) -> None:
    """Write the worker as one executable.

    It takes the arguments of `wrap`, and needs only Python 3.9 or later. A URL other than WebDAV
    also needs its client.

    \b
    srmflow bundle -o srmflow-worker
    """
    from srmflow.operations.bundle import bundle

    bundle(output)
    terminal.tell(f"Wrote {output}.")


def missing(
    storage: str = typer.Option(..., metavar="URL", help="As given to `wrap`."),
    ids: str = typer.Option(..., metavar="RANGES", help="Such as 1-5000, or 1-10,17."),
    manifest: options.Manifest = None,
    connections: options.Connections = None,
    as_json: options.AsJson = False,
    verbose: options.Verbose = False,
) -> None:
    """Print the ids of the missing events that run under `wrap`.

    \b
    srmflow missing --storage root://se.example.org//store/me/run1 --ids 1-5000 > todo.txt
    """
    from srmflow.operations.missing import missing

    terminal.show(missing(Context(storage=storage, manifest=manifest, connections=connections), ids), as_json)
