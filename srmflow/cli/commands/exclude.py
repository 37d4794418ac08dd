from typing import Annotated

import typer

from srmflow.cli import options
from srmflow.cli.render import terminal
from srmflow.errors import UsageError


def exclude(
    tasks: options.Tasks = None,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why. It goes on record.")] = "",
    undo: Annotated[bool, typer.Option("--undo", help="Take the tasks in again.")] = False,
    show: Annotated[bool, typer.Option("--list", help="Show what is excluded, and why.")] = False,
    file: options.CampaignFile = options.DEFAULT_FILE,
    as_json: options.AsJson = False,
) -> None:
    """Leave tasks out, on record.

    They are not run, and steps go without them. No file is touched.

    \b
    srmflow exclude events/17 120-129 --reason 'the solver diverges'
    srmflow exclude --list
    srmflow exclude --undo events/17
    """
    from srmflow.maintenance import exclusions
    from srmflow.planning.access import opened

    if show and (undo or reason):
        raise UsageError("--list only shows", "Give it without --undo and --reason.")
    if not tasks and not show:
        raise UsageError("no task is named", "Name some, or see what is excluded with --list.")
    with opened(options.load(file)) as (store, workflow):
        if show or not tasks:
            _show(exclusions.reasons(store, workflow, tasks or None), as_json)
            return
        with terminal.progress("Recording") as progress:
            change = exclusions.include if undo else exclusions.exclude
            changed = change(store, workflow, tasks, reason, progress)
    if as_json:
        terminal.emit_json({"changed": changed})
    elif changed:
        verb = "Took back" if undo else "Excluded"
        terminal.say(f"{verb} {terminal.count(len(changed), 'task')}: {terminal.some(changed)}.")
    else:
        terminal.say(
            f"Nothing changed: {'none of them is excluded' if undo else 'they are excluded already'}."
        )


def _show(reasons: dict[str, str], as_json: bool) -> None:
    if as_json:
        terminal.emit_json({"excluded": [{"task": task, "reason": why} for task, why in reasons.items()]})
        return
    for task, why in reasons.items():
        terminal.say(f"{task}: {' '.join(why.split())}")
    if not reasons:
        terminal.tell("Nothing is excluded.")
