from srmflow.cli import options, results
from srmflow.cli.render import terminal
from srmflow.errors import UsageError


def drop(
    tasks: options.Tasks = None,
    names: results.Names = None,
    yes: options.Yes = False,
    file: options.CampaignFile = options.DEFAULT_FILE,
    connections: options.Connections = None,
    as_json: options.AsJson = False,
) -> None:
    """Delete finished outputs to free space. Their tasks stay done.

    A dropped file is made again only if an unfinished task needs it.

    \b
    srmflow drop events --name '*.hepmc'
    srmflow drop events --name '*.hepmc' --yes
    """
    from srmflow.maintenance.drop import drop as drop_outputs
    from srmflow.planning.access import opened

    if not tasks:
        raise UsageError("drop needs to know which results", "Name tasks, such as `srmflow drop events`.")
    with opened(options.load(file, connections)) as (store, workflow), terminal.progress("Drop") as progress:
        found = drop_outputs(store, workflow, tasks, names or (), delete=yes, progress=progress)
    if found.unfinished:
        terminal.warn(f"unfinished, so left alone: {terminal.some(found.unfinished)}")
    if found.irreplaceable:
        terminal.warn(f"adopted or stale, so they cannot be made again: {terminal.some(found.irreplaceable)}")
    if as_json:
        counts = {"files": found.files, "bytes": found.size, "deleted": yes}
        terminal.emit_json({"tasks": found.tasks, "irreplaceable": found.irreplaceable, **counts})
    elif not found.tasks:
        terminal.say("There is nothing to drop.")
    else:
        what = f"{terminal.count(found.files, 'file')} ({terminal.size(found.size)})"
        terminal.say(f"{'Dropped' if yes else 'Would drop'} {what} of {terminal.some(found.tasks)}.")
        if not yes:
            terminal.tell("Nothing was deleted. Pass --yes to do it.")
