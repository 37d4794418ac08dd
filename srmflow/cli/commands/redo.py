from typing import Annotated

import typer

from srmflow.cli import options
from srmflow.cli.render import terminal
from srmflow.cli.site import Manifest, Storage, opened_site
from srmflow.errors import UsageError


def redo(
    tasks: options.Tasks = None,
    stale: Annotated[
        bool, typer.Option("--stale", help="Only the events that older code or older inputs made.")
    ] = False,
    everything: Annotated[bool, typer.Option("--all", help="Every task.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what would be retired.")] = False,
    storage: Storage = None,
    manifest: Manifest = None,
    file: options.CampaignFile = options.DEFAULT_FILE,
    connections: options.Connections = None,
    as_json: options.AsJson = False,
) -> None:
    """Retire results, so that their tasks run again.

    They keep their seeds. This cannot be undone, but only checkpoints are deleted: the old outputs are
    set aside when the new ones arrive.

    \b
    srmflow redo events/17 10-20
    srmflow redo --stale --dry-run
    srmflow redo 17 --storage root://se.example.org//store/me/run1
    """
    from srmflow.maintenance.redo import redo as retire

    if everything == bool(tasks or stale):
        problem = "--all takes no tasks and no --stale" if everything else "redo needs to know which results"
        raise UsageError(problem, "Name tasks, or pass --stale or --all.")
    with (
        opened_site(file, storage, manifest, connections) as (store, workflow),
        terminal.progress("Redo") as progress,
    ):
        result = retire(store, workflow, tasks or (), stale=stale, dry_run=dry_run, progress=progress)
    if result.waiting:
        terminal.warn(
            f"not retired, as what they read must be made again first: {terminal.some(result.waiting)}. "
            "Run the step or the campaign that makes it, and then `srmflow redo --stale` again."
        )
    if result.restarted:
        verb = "Would remove" if dry_run else "Removed"
        terminal.tell(f"{verb} the checkpoints of {terminal.some(result.restarted)}.")
    if as_json:
        terminal.emit_json({"retired": result.tasks, "bytes": result.size, "dry_run": dry_run})
    elif not result.tasks:
        terminal.say(f"There is no {'stale ' * stale}result to retire{' yet' * bool(result.waiting)}.")
    else:
        what = f"{terminal.count(len(result.tasks), 'result')} ({terminal.size(result.size)})"
        terminal.say(f"{'Would retire' if dry_run else 'Retired'} {what}: {terminal.some(result.tasks)}.")
        if not dry_run and storage is None:
            terminal.tell("`srmflow submit` or `srmflow run` makes them again, with the steps that use them.")
