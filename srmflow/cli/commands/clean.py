from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from srmflow.cli import options
from srmflow.cli.render import terminal
from srmflow.cli.site import Manifest, Storage, opened_campaign, opened_site
from srmflow.errors import UsageError

if TYPE_CHECKING:
    from srmflow.maintenance.clean import Cleaning, Leftover


def clean(
    yes: options.Yes = False,
    everything: Annotated[
        bool, typer.Option("--all", help="Remove the whole campaign: what it recorded, and its manifest.")
    ] = False,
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

    Without --all, it never deletes an output, a record, or an upload that a running job may need.

    \b
    srmflow clean
    srmflow clean --yes
    srmflow clean --set-aside --older-than 30d --yes
    srmflow clean --all
    """
    from srmflow.campaign.load import load_outline
    from srmflow.maintenance import pruning
    from srmflow.maintenance.clean import find_leftovers, remove

    if everything:
        if set_aside or older_than != "1d":
            raise UsageError("--all goes with neither --set-aside nor --older-than", "Run them one by one.")
        _clean_all(file, storage, manifest, connections, yes, force, as_json)
        return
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


def _clean_all(
    file: Path,
    storage: str | None,
    manifest: str | None,
    connections: int | None,
    yes: bool,
    force: bool,
    as_json: bool,
) -> None:
    from srmflow.maintenance import removal

    with (
        opened_campaign(file, storage, manifest, connections) as (store, workflow, campaign),
        terminal.progress("Clean") as progress,
    ):
        removal.refuse_if_at_work(campaign or removal.outline(store), force=force)
        found = removal.find_all(store, workflow, progress)
        if yes:
            removal.remove_all(store, found, progress)
    kinds = {"output": found.outputs, "manifest": found.manifest}
    files = [
        {"url": store.url(path), "kind": kind, "size": size}
        for kind, sizes in kinds.items()
        for path, size in sizes.items()
    ]
    total, strangers = sum(sum(sizes.values()) for sizes in kinds.values()), list(map(store.url, found.kept))
    if as_json:
        terminal.emit_json({"deleted": yes, "files": files, "bytes": total, "strangers": strangers})
    elif files:
        for path, size in found.outputs.items():
            terminal.say(f"{store.url(path)} ({terminal.size(size)})")
        terminal.say(
            f"{'Deleted' if yes else 'Would delete'} {terminal.count(len(found.outputs), 'file')} "
            f"and the {len(found.manifest):,} of the manifest ({terminal.size(total)})."
        )
    else:
        terminal.say("There is nothing to delete.")
    if strangers:
        terminal.tell(f"Kept what no record names: {terminal.some(strangers, 3)}")
    if found.adopted and not yes:
        terminal.warn(f"among them is what `adopt` recorded: {terminal.count(found.adopted, 'file')}")
    if files and not yes:
        terminal.tell("Nothing was deleted. Pass --yes to do it. That cannot be undone.")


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
