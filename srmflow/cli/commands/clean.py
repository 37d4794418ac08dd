"""`srmflow clean`"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from srmflow.cli import options
from srmflow.cli.render import terminal
from srmflow.cli.site import Manifest, Storage, opened_site
from srmflow.errors import UsageError

if TYPE_CHECKING:
    from srmflow.maintenance.clean import Cleaning, Leftover


def clean(
    yes: options.Yes = False,
    older_than: Annotated[
        str,
        typer.Option(metavar="AGE", help="Keep younger files. Such as 0, 12h or 30d."),
    ] = "1d",
    set_aside: Annotated[
        bool,
        typer.Option(
            "--set-aside", help="Also files that were set aside, such as old results, and old software."
        ),
    ] = False,
    force: Annotated[
        bool,
        typer.Option("--force", help="No job is running: even today's uploads of unfinished tasks may go."),
    ] = False,
    storage: Storage = None,
    manifest: Manifest = None,
    file: options.CampaignFile = options.DEFAULT_FILE,
    connections: options.Connections = None,
    as_json: options.AsJson = False,
) -> None:
    """Delete old plans, and the uploads that dead attempts left. Without --yes, only show them.

    It never deletes an output, a record, or an upload that a running job may need.

    \b
    srmflow clean
    srmflow clean --yes
    srmflow clean --set-aside --older-than 30d --yes
    """
    from srmflow.campaign.load import load_outline
    from srmflow.maintenance import pruning
    from srmflow.maintenance.clean import find_leftovers, remove

    age = _seconds(older_than)
    with (
        opened_site(file, storage, manifest, connections) as (store, workflow),
        terminal.progress("Clean") as progress,
    ):
        found = find_leftovers(store, workflow, age, set_aside=set_aside, force=force, progress=progress)
        plans, kept_plans = pruning.old_plans(load_outline(file), age) if workflow is not None else ([], [])
        if workflow is not None:
            pruning.add_leftovers(found, store, workflow, kept_plans, age, set_aside=set_aside)
        if yes:
            remove(store, found.chosen, progress)
            pruning.remove_plans(plans)
    if as_json:
        files = [{"url": store.url(one.path), "kind": one.kind, "size": one.size} for one in found.chosen]
        kept = {"young": len(found.young), "in_use": len(found.in_use), "set_aside": len(found.set_aside)}
        fields = {"deleted": yes, "files": files, "bytes": _bytes(found.chosen), "kept": kept}
        terminal.emit_json(fields | ({"plans": list(map(str, plans))} if plans else {}))
    else:
        for leftover in found.chosen:
            terminal.say(f"{store.url(leftover.path)} ({terminal.size(leftover.size)})")
        verb = "Deleted" if yes else "Would delete"
        if plans:
            terminal.say(
                f"{verb} {terminal.count(len(plans), 'old plan')} in {plans[0].parent}, logs included."
            )
        if found.chosen or not plans:
            terminal.say(
                f"{verb} {_amount(found.chosen)}." if found.chosen else "There is nothing to delete."
            )
    _explain(found)
    if (found.chosen or plans) and not yes:
        terminal.tell("Nothing was deleted. Pass --yes to do it.")


def _seconds(text: str) -> float:
    from srmflow.tasks.durations import seconds

    try:
        age = seconds(text)
    except ValueError as error:
        raise UsageError(f"--older-than: {error}", "Write it like 12h or 30d.") from None
    if age and text.strip().replace(".", "").isdecimal():  # meant as days, it would delete too much
        raise UsageError(f"--older-than {text} has no unit", f"Write {text.strip()}d or {text.strip()}h.")
    return age


def _explain(found: "Cleaning") -> None:
    if found.young:
        terminal.tell(f"Kept {_amount(found.young)} as too young: see --older-than.")
    if found.in_use:
        terminal.tell(
            f"Kept {_amount(found.in_use)} that a running job may need. If none runs, pass --force."
        )
    if found.set_aside:
        terminal.tell(f"Kept {_amount(found.set_aside)} set aside: see --set-aside.")


def _bytes(leftovers: Sequence["Leftover"]) -> int:
    return sum(leftover.size for leftover in leftovers)


def _amount(leftovers: Sequence["Leftover"]) -> str:
    return f"{terminal.count(len(leftovers), 'file')} ({terminal.size(_bytes(leftovers))})"
