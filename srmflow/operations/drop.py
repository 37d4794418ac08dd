from collections.abc import Sequence

from srmflow.errors import UsageError
from srmflow.maintenance import drop as dropping
from srmflow.operations.base import ONLY_SHOWN, Context, Result
from srmflow.planning.access import opened
from srmflow.render.text import count, size, some


class Dropped(Result, dropping.DroppedOutputs):
    """What `drop` deleted, or would delete."""

    _NOT_IN_JSON = ("warnings", "size", "unfinished")
    bytes: int
    deleted: bool


def drop(
    context: Context, tasks: Sequence[str], names: Sequence[str], *, yes: bool, adopted: bool, stale: bool
) -> Dropped:
    if not tasks:
        raise UsageError("drop needs to know which results", "Name tasks, such as `srmflow drop events`.")
    with opened(context.campaign()) as (store, workflow), context.progress("Drop") as progress:
        found = dropping.drop(
            store, workflow, tasks, names, delete=yes, adopted=adopted, stale=stale, progress=progress
        )
    if found.unfinished:
        context.warn(
            f"missing, so left alone: {some(found.unfinished)}. "
            "The old results of tasks that you redid go with `srmflow clean --redone`."
        )
    for flag, why, kept in (
        ("--adopted", "adopted", found.kept_adopted),
        ("--stale", "stale or without their inputs", found.kept_stale),
    ):
        if kept:
            context.warn(
                f"kept, as they are {why} and cannot be made again: {some(kept)}. {flag} drops them."
            )
    what = f"{count(found.files, 'file')} ({size(found.size)}) of {some(found.tasks)}"
    return Dropped(
        **vars(found),
        bytes=found.size,
        deleted=yes,
        warnings=context.warnings,
        _text=f"{'Deleted' if yes else 'Would delete'} {what}."
        if found.tasks
        else "There is nothing to drop.",
        _hints=[ONLY_SHOWN] if found.tasks and not yes else [],
    )
