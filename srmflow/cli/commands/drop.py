from typing import Annotated

import typer

from srmflow.cli import options, terminal
from srmflow.operations.context import Context
from srmflow.operations.result import Result
from srmflow.render.text import count, size, some


@options.command(connections=True)
def drop(
    context: Context,
    tasks: options.Tasks = None,
    names: options.Names = None,
    yes: options.Yes = False,
    adopted: Annotated[bool, typer.Option("--adopted", help="Also files that `adopt` recorded.")] = False,
    stale: Annotated[
        bool, typer.Option("--stale", help="Also files of older code, or whose inputs changed or are gone.")
    ] = False,
) -> Result:
    """Delete finished outputs to free space. Their tasks stay done.

    A dropped file is made again only if an unfinished task needs it. What could not be made again stays.

    \b
    srmflow drop events --name '*.hepmc'
    srmflow drop events --name '*.hepmc' --yes
    """
    from srmflow.operations.drop import drop

    found = drop(context, tasks or (), names or (), yes=yes, adopted=adopted, stale=stale)
    if not found.tasks:
        terminal.say("There is nothing to drop.")
    else:
        what = f"{count(found.files, 'file')} ({size(found.bytes)})"
        terminal.say(f"{'Dropped' if yes else 'Would drop'} {what} of {some(found.tasks)}.")
        if not yes:
            terminal.tell("Nothing was deleted. Pass --yes to do it.")
    return found
