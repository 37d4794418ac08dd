"""The commands that free space, or move a campaign."""

import typer

from srmflow.cli import options
from srmflow.cli.options import flag
from srmflow.errors import UsageError
from srmflow.operations.base import Context, Result


@options.command(connections=True)
def drop(
    context: Context,
    tasks: options.Tasks = None,
    names: options.Names = None,
    yes: options.Yes = False,
    adopted: bool = flag("--adopted", help="Also files that `adopt` recorded."),
    stale: bool = flag("--stale", help="Also files of older code, or whose inputs changed or are gone."),
) -> Result:
    """Delete outputs to free space. Their tasks stay done.

    A deleted file is made again only if a missing task needs it. What could not be made again stays.

    \b
    srmflow drop events --name '*.hepmc'
    srmflow drop events --name '*.hepmc' --yes
    """
    from srmflow.operations.drop import drop

    return drop(context, tasks or (), names or (), yes=yes, adopted=adopted, stale=stale)


@options.command(storage=True)
def clean(
    context: Context,
    yes: options.Yes = False,
    everything: bool = flag("--all", help="Remove the whole campaign: what it recorded, and its manifest."),
    older_than: str = typer.Option("1d", metavar="AGE", help="Keep younger files. Such as 0, 12h or 30d."),
    set_aside: bool = flag("--set-aside", help="Also files moved to hidden names, and old software."),
    redone: bool = flag("--redone", help="Also the old results of tasks that you redid, however young."),
    adopted: bool = flag("--adopted", help="With those, or with --all: also files that `adopt` recorded."),
    force: bool = flag("--force", help="No job is running: even today's uploads of missing tasks may go."),
) -> Result:
    """Delete old plans, and the uploads that dead attempts left. Without --yes, only show them.

    Without --all, it never deletes a done task's output, a record, or an upload that a job may need.

    \b
    srmflow clean
    srmflow clean --yes
    srmflow clean --set-aside --older-than 30d --yes
    srmflow clean --redone --yes
    srmflow clean --all
    """
    from srmflow.operations.clean import clean, remove

    if not everything:
        return clean(
            context, older_than, yes=yes, set_aside=set_aside, redone=redone, adopted=adopted, force=force
        )
    if set_aside or redone or older_than != "1d":
        raise UsageError(
            "--all goes with none of --set-aside, --redone and --older-than", "Run them one by one."
        )
    return remove(context, yes=yes, force=force, adopted=adopted)


@options.command()
def undescribe(context: Context, yes: options.Yes = False) -> Result:
    """Remove the campaign file and scripts from the storage.

    `describe = true` stores them, and so did srmflow before 1.0. No result is touched.

    \b
    srmflow undescribe
    srmflow undescribe --yes
    """
    from srmflow.operations.undescribe import undescribe

    return undescribe(context, yes=yes)


@options.command(storage=True)
def copy(
    context: Context,
    to: str = typer.Option(..., metavar="URL", help="The storage of the copy, or a folder."),
    to_manifest: str | None = typer.Option(
        None, metavar="URL", help="Where the copy's records go, if elsewhere."
    ),
) -> Result:
    """Make a verified copy that is a whole campaign. Run it again to go on, or to bring it up to date.

    It changes nothing at the source. Exits with 1 if a file could not be copied.

    \b
    srmflow copy --to root://tape.example.org//archive/me/auau-200
    srmflow copy --storage davs://se.example.org/store/you/top --to /data/top
    """
    from srmflow.operations.copy import copy

    return copy(context, to, to_manifest)
