from typing import Annotated

import typer

from srmflow.cli import options, terminal
from srmflow.operations.context import Context
from srmflow.operations.result import Result
from srmflow.render.text import count, size, some


@options.command(storage=True)
def redo(
    context: Context,
    tasks: options.Tasks = None,
    stale: Annotated[
        bool, typer.Option("--stale", help="Only the events that older code or older inputs made.")
    ] = False,
    code: Annotated[str, typer.Option(metavar="HASH", help="Only this version, as `diff` names it.")] = "",
    everything: Annotated[
        bool, typer.Option("--all", help="Every task. At a terminal, it asks first.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would be retired.")] = False,
) -> Result:
    """Retire results, so that their tasks run again.

    They keep their seeds. This cannot be undone, but only checkpoints are deleted: the old outputs are
    set aside when the new ones arrive.

    \b
    srmflow redo events/17 10-20
    srmflow redo --stale --dry-run
    srmflow redo --code 3f2a9c81d0b4
    srmflow redo 17 --storage root://se.example.org//store/me/run1
    """
    from srmflow.operations.redo import redo

    result = redo(context, tasks or (), stale=stale, code=code, everything=everything, dry_run=dry_run)
    if not result.retired:
        what = "stale result" if stale else "result"
        terminal.say(f"There is no {what} to retire{' yet' if result._waiting else ''}.")
    else:
        what = f"{count(len(result.retired), 'result')} ({size(result.bytes)})"
        terminal.say(f"{'Would retire' if dry_run else 'Retired'} {what}: {some(result.retired)}.")
        if not dry_run and context.storage is None:
            terminal.tell("`srmflow submit` or `srmflow run` makes them again, with the steps that use them.")
        if not dry_run:
            terminal.tell("The old files still take their room. `srmflow clean --retired --yes` frees it.")
    return result
