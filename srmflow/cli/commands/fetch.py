from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from srmflow.cli import options, results, site
from srmflow.cli.render import terminal

if TYPE_CHECKING:
    from srmflow.results.fetch import Fetch

_WORDS = {"wanted": "to fetch", "present": "here already", "conflict": "in conflict"}

_FOLDER = Path("fetched")


def fetch(
    tasks: options.Tasks = None,
    to: Annotated[Path, typer.Option(metavar="FOLDER", help="Outputs keep their paths below it.")] = _FOLDER,
    names: results.Names = None,
    set_aside: Annotated[
        bool, typer.Option("--set-aside", help="Rename a local file that differs, and fetch the stored one.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say how much there is to fetch.")] = False,
    storage: site.Storage = None,
    manifest: site.Manifest = None,
    file: options.CampaignFile = options.DEFAULT_FILE,
    connections: options.Connections = None,
    as_json: options.AsJson = False,
) -> None:
    """Download finished outputs, each verified against its record. If it is interrupted, run it again.

    Exits with 1 if a file failed, or a different one stands in its place.

    \b
    srmflow fetch gplot
    srmflow fetch events/0-5 --name freezeout.dat --to /data/me/auau
    srmflow fetch gplot --storage davs://se.example.org/store/you/auau-200
    """
    from srmflow.results.fetch import compare, download, make_folders

    to = to.expanduser()
    campaign = site.campaign_of(file, storage, manifest, connections)
    with results.opened_results(campaign, tasks, names) as found:
        with terminal.progress("Reading records") as progress:
            outputs, folders = [], []
            for result in found.results(progress):
                outputs += result.outputs
                folders += result.folders
        with terminal.progress("Comparing") as progress:
            files = compare(found.store, outputs, to, progress)
        if not dry_run:
            with terminal.progress("Fetching") as progress:
                files = download(found.store, files, to, set_aside=set_aside, progress=progress)
            make_folders(folders, to)
    results.warn_if_unmatched(found, len(files))
    if as_json:
        terminal.emit_json({"files": list(map(_fields, files)), "unfinished": found.unfinished})
    else:
        _show(files, to)
    statuses = {one.status for one in files}
    if "conflict" in statuses and not set_aside:
        terminal.tell(
            "Files in conflict were left alone. --set-aside renames them, and fetches the stored ones."
        )
    raise typer.Exit(1 if statuses & {"conflict", "failed"} and not dry_run else 0)


def _fields(one: "Fetch") -> dict[str, object]:
    output = one.output
    stored = {"task": output.task, "url": output.url, "size": output.size}
    return stored | {"local": str(one.local), "status": one.status, "detail": one.detail}


def _show(files: list["Fetch"], folder: Path) -> None:
    sizes: dict[str, list[int]] = {}
    for one in files:
        sizes.setdefault(one.status, []).append(one.output.size)
        if one.detail:
            terminal.say(f"{one.local}: {one.status}: {one.detail}")
    parts = [
        f"{terminal.count(len(some), 'file')} {_WORDS.get(status, status)} ({terminal.size(sum(some))})"
        for status, some in sizes.items()
    ]
    terminal.say(f"{folder}: {', '.join(parts) or 'nothing to fetch'}.")
