from typing import Annotated

import typer

from srmflow.cli import options, results
from srmflow.cli.render import terminal


def urls(
    tasks: options.Tasks = None,
    names: results.Names = None,
    via: Annotated[
        str | None,
        typer.Option(
            metavar="URL", help="Another address of the campaign's storage, such as its root:// door."
        ),
    ] = None,
    file: options.CampaignFile = options.DEFAULT_FILE,
    connections: options.Connections = None,
    as_json: options.AsJson = False,
) -> None:
    """Print the URLs of finished outputs, for ROOT, uproot or hadd.

    \b
    srmflow urls events --name '*.root' > files.txt
    srmflow urls events/0-5 --via root://se.example.org//store/me/auau-200
    """
    from pathlib import Path

    from srmflow.storage.urls import join, resolve

    door = resolve(via, Path.cwd()) if via else None
    with results.opened_results(options.load(file, connections), tasks, names) as found:
        addresses = [join(door or found.store.root, path) for path in found.locations()]
    results.warn_if_unmatched(found, len(addresses))
    if addresses and addresses[0].startswith(("srm:", "gsiftp:")):
        terminal.tell("ROOT and uproot cannot open this protocol. Name another door with --via URL.")
    if as_json:
        terminal.emit_json({"urls": addresses, "unfinished": found.unfinished})
    elif addresses:
        terminal.say("\n".join(addresses))
