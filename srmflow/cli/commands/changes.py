"""The commands that change which results count."""

from srmflow.cli import options
from srmflow.cli.options import flag
from srmflow.operations.base import Context, Result


@options.command(storage=True)
def diff(context: Context, tasks: options.Tasks = None) -> Result:
    """Show how the code that made the results differs from today's.

    Each version has a fingerprint, which `accept --code` and `redo --code` take.

    \b
    srmflow diff
    srmflow diff events/0-5
    """
    from srmflow.operations.diff import diff

    return diff(context, tasks or ())


@options.command()
def accept(
    context: Context,
    tasks: options.Tasks = None,
    code: options.Code = "",
    reason: options.Reason = "",
) -> Result:
    """Keep stale results that a change does not affect.

    They then count as today's, with all that was made from them, until the next change. `srmflow diff`
    shows what you would accept.

    \b
    srmflow accept --reason 'only a message changed'
    srmflow accept events/0-5 --code 3f2a9c81d0b4
    """
    from srmflow.operations.accept import accept

    return accept(context, tasks or (), code=code, reason=reason)


@options.command(storage=True)
def redo(
    context: Context,
    tasks: options.Tasks = None,
    stale: bool = flag("--stale", help="Only the events that older code or older inputs made."),
    code: options.Code = "",
    everything: bool = flag("--all", help="Every task. At a terminal, it asks first."),
    dry_run: bool = flag("--dry-run", help="Only show what would be made again."),
) -> Result:
    """Make done tasks missing, so that they run again.

    They keep their seeds. This cannot be undone, but only checkpoints are deleted: the old outputs are
    moved to hidden names when the new ones arrive.

    \b
    srmflow redo events/17 10-20
    srmflow redo --stale --dry-run
    srmflow redo --code 3f2a9c81d0b4
    srmflow redo 17 --storage root://se.example.org//store/me/run1
    """
    from srmflow.operations.redo import redo

    return redo(context, tasks or (), stale=stale, code=code, everything=everything, dry_run=dry_run)


@options.command()
def exclude(
    context: Context,
    tasks: options.Tasks = None,
    reason: options.Reason = "",
    undo: bool = flag("--undo", help="Take the tasks in again."),
    only_list: bool = flag("--list", help="Show what is excluded, and why."),
) -> Result:
    """Leave tasks out, on record.

    They are not run, and steps go without them. No file is touched.

    \b
    srmflow exclude events/17 120-129 --reason 'the solver diverges'
    srmflow exclude --list
    srmflow exclude --undo events/17
    """
    from srmflow.operations.exclude import exclude

    return exclude(context, tasks or (), reason=reason, undo=undo, only_list=only_list)


@options.command(connections=True)
def adopt(
    context: Context,
    trust: bool = flag("--trust", help="Take the files as they are, without running `validate`."),
    dry_run: bool = flag("--dry-run", help="Judge the files, but record nothing."),
    keep_outliers: bool = flag("--keep-outliers", help="Do not leave a file out for its unusual size."),
) -> Result:
    """Record the events that an older script left on the storage.

    No file is moved or changed. If it is interrupted, run it again. Exits with 1 if no file matches.

    \b
    srmflow adopt --dry-run
    srmflow adopt
    srmflow adopt --trust
    """
    from srmflow.operations.adopt import adopt

    return adopt(context, trust=trust, dry_run=dry_run, keep_outliers=keep_outliers)
