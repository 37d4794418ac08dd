from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from srmflow.cli import options, terminal
from srmflow.errors import UsageError
from srmflow.operations.context import Context
from srmflow.operations.result import Result
from srmflow.render.text import count, size, some

if TYPE_CHECKING:
    from srmflow.maintenance.clean import Leftover
    from srmflow.operations.clean import Cleaning, Removal


@options.command(storage=True)
def clean(
    context: Context,
    yes: options.Yes = False,
    everything: Annotated[
        bool, typer.Option("--all", help="Remove the whole campaign: what it recorded, and its manifest.")
    ] = False,
    older_than: Annotated[
        str, typer.Option(metavar="AGE", help="Keep younger files. Such as 0, 12h or 30d.")
    ] = "1d",
    set_aside: Annotated[
        bool,
        typer.Option(
            "--set-aside", help="Also files that were set aside, such as old results, and old software."
        ),
    ] = False,
    retired: Annotated[
        bool, typer.Option("--retired", help="Also the results that `redo` has retired, however young.")
    ] = False,
    adopted: Annotated[
        bool, typer.Option("--adopted", help="With those, or with --all: also files that `adopt` recorded.")
    ] = False,
    force: Annotated[
        bool,
        typer.Option("--force", help="No job is running: even today's uploads of unfinished tasks may go."),
    ] = False,
) -> Result:
    """Delete old plans, and the uploads that dead attempts left. Without --yes, only show them.

    Without --all, it never deletes a finished task's output, a record, or an upload that a job may need.

    \b
    srmflow clean
    srmflow clean --yes
    srmflow clean --set-aside --older-than 30d --yes
    srmflow clean --retired --yes
    srmflow clean --all
    """
    from srmflow.operations.clean import clean, remove

    if everything:
        if set_aside or retired or older_than != "1d":
            raise UsageError(
                "--all goes with none of --set-aside, --retired and --older-than", "Run them one by one."
            )
        _show_removal(removal := remove(context, yes=yes, force=force, adopted=adopted))
        return removal
    result = clean(
        context,
        yes=yes,
        older_than=older_than,
        set_aside=set_aside,
        retired=retired,
        adopted=adopted,
        force=force,
    )
    _show(result)
    return result


def _show(result: "Cleaning") -> None:
    found, plans = result._found, result.plans
    verb = "Deleted" if result.deleted else "Would delete"
    parts = [file.url for file in result.files if file.kind == "parts"]
    terminal.say(*(f"{file.url} ({size(file.size)})" for file in result.files if file.kind != "parts"))
    if parts:
        terminal.say(f"{verb} the parts of {count(len(parts), 'unfinished upload')}: {some(parts, 3)}")
    if plans:
        terminal.say(f"{verb} {count(len(plans), 'old plan')} in {plans[0].parent}, logs included.")
    if found.chosen or not (plans or parts):
        terminal.say(f"{verb} {_amount(found.chosen)}." if found.chosen else "There is nothing to delete.")
    for kept, why in (
        (found.young, "as too young: see --older-than"),
        (found.in_use, "that a running job may need. If none runs, pass --force"),
        (found.set_aside, "set aside: see --set-aside"),
        (found.retired, "that `redo` retired: see --retired"),
        (found.parked, "of parked results, which the next run stores"),
        (found.adopted, "that `adopt` recorded: see --adopted"),
    ):
        if kept:
            terminal.tell(f"Kept {_amount(kept)} {why}.")
    if (found.chosen or plans or parts) and not result.deleted:
        terminal.tell("Nothing was deleted. Pass --yes to do it.")


def _show_removal(result: "Removal") -> None:
    terminal.say(*(f"{file.url} ({size(file.size)})" for file in result.files if file.kind == "output"))
    if result.files:
        terminal.say(
            f"{'Deleted' if result.deleted else 'Would delete'} {count(len(result.outputs), 'file')} "
            f"and the {len(result.manifest):,} of the manifest ({size(result.bytes)})."
        )
    else:
        terminal.say("There is nothing to delete.")
    if result.strangers:
        terminal.tell(f"Kept what no record names: {some(result.strangers, 3)}")
    if result.files and not result.deleted:
        terminal.tell("Nothing was deleted. Pass --yes to do it. That cannot be undone.")


def _amount(leftovers: Sequence["Leftover"]) -> str:
    return f"{count(len(leftovers), 'file')} ({size(sum(one.size for one in leftovers))})"
