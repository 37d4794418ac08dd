from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from srmflow.cli import options, terminal
from srmflow.operations.context import Context
from srmflow.operations.result import Result
from srmflow.render.text import count, size

if TYPE_CHECKING:
    from srmflow.operations.fetch import FetchedFile

_WORDS = {"wanted": "to fetch", "present": "here already", "conflict": "in conflict"}

_FOLDER = Path("fetched")


@options.command(storage=True)
def fetch(
    context: Context,
    tasks: options.Tasks = None,
    to: Annotated[Path, typer.Option(metavar="FOLDER", help="Outputs keep their paths below it.")] = _FOLDER,
    names: options.Names = None,
    set_aside: Annotated[
        bool, typer.Option("--set-aside", help="Rename a local file that differs, and fetch the stored one.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say how much there is to fetch.")] = False,
) -> Result:
    """Download finished outputs, each verified against its record. If it is interrupted, run it again.

    Exits with 1 if a task is unfinished, a file failed, or a different one stands in its place.

    \b
    srmflow fetch gplot
    srmflow fetch events/0-5 --name freezeout.dat --to /data/me/auau
    srmflow fetch gplot --storage davs://se.example.org/store/you/auau-200
    """
    from srmflow.operations.fetch import fetch

    result = fetch(context, tasks or (), names or (), to=to, set_aside=set_aside, dry_run=dry_run)
    _show(result.files, to)
    if any(file.status == "conflict" for file in result.files) and not set_aside:
        terminal.tell(
            "Files in conflict were left alone. --set-aside renames them, and fetches the stored ones."
        )
    if result.unfinished and not dry_run:
        terminal.tell(f"What {to} may hold of the unfinished tasks is from an earlier fetch.")
    return result


def _show(files: list["FetchedFile"], folder: Path) -> None:
    sizes: dict[str, list[int]] = {}
    for one in files:
        sizes.setdefault(one.status, []).append(one.size)
        if one.detail:
            terminal.say(f"{one.local}: {one.status}: {one.detail}")
    parts = [
        f"{count(len(each), 'file')} {_WORDS.get(status, status)} ({size(sum(each))})"
        for status, each in sizes.items()
    ]
    terminal.say(f"{folder}: {', '.join(parts) or 'nothing to fetch'}.")
