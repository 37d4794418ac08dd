from collections.abc import Callable, Sequence
from dataclasses import dataclass

from srmflow.errors import UsageError
from srmflow.maintenance.redo import Retirement
from srmflow.maintenance.redo import redo as retire
from srmflow.operations.context import Context
from srmflow.operations.result import Result
from srmflow.render.text import count, size, some


@dataclass(frozen=True, kw_only=True)
class Redo(Result):
    retired: tuple[str, ...]
    bytes: int
    dry_run: bool
    _waiting: bool
    """Some chosen tasks can be retired only after others have run again."""


def redo(
    context: Context, tasks: Sequence[str], *, stale: bool, code: str = "", everything: bool, dry_run: bool
) -> Redo:
    if everything == bool(tasks or stale or code):
        problem = (
            "--all takes no tasks, no --stale and no --code"
            if everything
            else "redo needs to know which results"
        )
        raise UsageError(problem, "Name tasks, or pass --stale, --code or --all.")
    with context.open_records(described=False) as (store, workflow, _):
        if everything and context.ask and not dry_run:
            _confirm(context.ask, retire(store, workflow, (), dry_run=True))
        with context.progress("Retirement") as progress:
            found = retire(store, workflow, tasks, stale=stale, code=code, dry_run=dry_run, progress=progress)
    if found.waiting:
        context.warn(
            f"not retired, as what they read must be made again first: {some(found.waiting)}. "
            "Run the step or the campaign that makes it, and then `srmflow redo --stale` again."
        )
    if found.restarted:
        context.tell(
            f"{'Would remove' if dry_run else 'Removed'} the checkpoints of {some(found.restarted)}."
        )
    return Redo(
        retired=found.tasks,
        bytes=found.size,
        dry_run=dry_run,
        _waiting=bool(found.waiting),
        warnings=context.warnings,
    )


def _confirm(ask: Callable[[str], str], found: Retirement) -> None:
    if found.tasks:
        what = f"{count(len(found.tasks), 'result')} ({size(found.size)})"
        if ask(f"Retire all {what}? That cannot be undone. [y/N]").lower() not in ("y", "yes"):
            raise UsageError("nothing was retired", "Answer y, or name the tasks to redo.")
