from typing import Annotated

import typer

from srmflow.cli import options, terminal
from srmflow.operations.context import Context
from srmflow.operations.result import Result
from srmflow.render.text import count, some


@options.command()
def exclude(
    context: Context,
    tasks: options.Tasks = None,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why. It goes on record.")] = "",
    undo: Annotated[bool, typer.Option("--undo", help="Take the tasks in again.")] = False,
    show: Annotated[bool, typer.Option("--list", help="Show what is excluded, and why.")] = False,
) -> Result:
    """Leave tasks out, on record.

    They are not run, and steps go without them. No file is touched.

    \b
    srmflow exclude events/17 120-129 --reason 'the solver diverges'
    srmflow exclude --list
    srmflow exclude --undo events/17
    """
    from srmflow.operations.exclude import exclude, list_excluded

    if show:
        listed = list_excluded(context, tasks or (), reason=reason, undo=undo)
        terminal.say(*(f"{task}: {' '.join(why.split())}" for task, why in listed.excluded))
        if not listed.excluded:
            terminal.tell("Nothing is excluded.")
        return listed
    result = exclude(context, tasks or (), reason=reason, undo=undo)
    if changed := result.changed:
        terminal.say(f"{'Took back' if undo else 'Excluded'} {count(len(changed), 'task')}: {some(changed)}.")
    else:
        terminal.say(
            f"Nothing changed: {'none of them is excluded' if undo else 'they are excluded already'}."
        )
    return result
