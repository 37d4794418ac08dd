from typing import TYPE_CHECKING, Annotated, Literal

import typer

from srmflow.cli import options, results, site
from srmflow.cli.render import terminal

if TYPE_CHECKING:
    from srmflow.results.outputs import Finished


def urls(
    tasks: options.Tasks = None,
    names: results.Names = None,
    via: Annotated[
        str | None,
        typer.Option(
            metavar="URL", help="Another address of the campaign's storage, such as its root:// door."
        ),
    ] = None,
    form: Annotated[
        Literal["lines", "coffea"], typer.Option("--format", help="One a line, or a fileset by sample.")
    ] = "lines",
    tree: Annotated[
        str | None, typer.Option(metavar="NAME", help="The tree in a fileset's files. Default: Events.")
    ] = None,
    storage: site.Storage = None,
    manifest: site.Manifest = None,
    file: options.CampaignFile = options.DEFAULT_FILE,
    connections: options.Connections = None,
    as_json: options.AsJson = False,
) -> None:
    """Print the URLs of finished outputs, for ROOT, uproot or hadd.

    \b
    srmflow urls events --name '*.root' > files.txt
    srmflow urls events/0-5 --via root://se.example.org//store/me/auau-200
    srmflow urls events --format coffea > fileset.json
    """
    from pathlib import Path

    from srmflow.storage.urls import join, resolve

    door = resolve(via, Path.cwd()) if via else None
    campaign = site.campaign_of(file, storage, manifest, connections)
    fileset = None
    with results.opened_results(campaign, tasks, names or ["*.root"] * (form == "coffea")) as found:
        if form == "coffea":
            fileset = _fileset(found, door, tree)
            addresses = [url for dataset in fileset.values() for url in dataset["files"]]
        else:
            addresses = [join(door or found.store.root, path) for path in found.locations()]
    results.warn_if_unmatched(found, len(addresses))
    if addresses and addresses[0].startswith(("srm:", "gsiftp:")):
        terminal.tell("ROOT and uproot cannot open this protocol. Name another door with --via URL.")
    if fileset is not None:
        terminal.emit_json(fileset)
    elif as_json:
        terminal.emit_json({"urls": addresses, "unfinished": found.unfinished})
    elif addresses:
        terminal.say("\n".join(addresses))


def _fileset(
    found: "Finished", door: str | None, tree: str | None
) -> dict[str, dict[str, dict[str, object]]]:
    from srmflow.results.coffea import fileset

    with terminal.progress("Reading") as progress:
        datasets, notes = fileset(found, door or found.store.root, tree, progress)
    for note in notes:
        terminal.warn(note)
    return datasets
