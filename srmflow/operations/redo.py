from collections.abc import Callable, Sequence

from srmflow.errors import UsageError
from srmflow.maintenance.redo import Retirement
from srmflow.maintenance.redo import redo as retire
from srmflow.operations.base import Context, Result
from srmflow.render.text import count, size, some

_HOW_TO_CHOOSE = "Name tasks, or pass --stale, --code or --all."


class Redo(Result):
    retired: tuple[str, ...]
    bytes: int
    dry_run: bool


def redo(
    context: Context, tasks: Sequence[str], *, stale: bool, code: str = "", everything: bool, dry_run: bool
) -> Redo:
    if everything and (tasks or stale or code):
        raise UsageError("--all takes no tasks, no --stale and no --code", _HOW_TO_CHOOSE)
    if not (everything or tasks or stale or code):
        raise UsageError("redo needs to know which results", _HOW_TO_CHOOSE)
    with context.open_records(described=False) as (store, workflow, _):
        if everything and context.ask and not dry_run:
            _confirm(context.ask, retire(store, workflow, (), dry_run=True))
        with context.progress("Retirement") as progress:
            found = retire(store, workflow, tasks, stale=stale, code=code, dry_run=dry_run, progress=progress)
    if found.waiting:
        context.warn(
            f"still done, as what they read must be made again first: {some(found.waiting)}. "
            "Run the step or the campaign that makes it, and then `srmflow redo --stale` again."
        )
    if found.restarted:
        context.tell(
            f"{'Would remove' if dry_run else 'Removed'} the checkpoints of {some(found.restarted)}."
        )
    text = f"There is no {'stale result' if stale else 'result'} to redo{' yet' if found.waiting else ''}."
    hints = []
    if found.tasks:
        text = f"{'Would be' if dry_run else 'To be'} made again: {_amount(found)}: {some(found.tasks)}."
    if found.tasks and not dry_run:
        if context.storage is None:
            hints.append("`srmflow submit` or `srmflow run` makes them again, with the steps that use them.")
        hints.append("The old files still take their room. `srmflow clean --redone --yes` frees it.")
    return Redo(
        retired=found.tasks,
        bytes=found.size,
        dry_run=dry_run,
        warnings=context.warnings,
        _text=text,
        _hints=hints,
    )


def _confirm(ask: Callable[[str], str], found: Retirement) -> None:
    question = f"Redo all {_amount(found)}? That cannot be undone. [y/N]"
    if found.tasks and ask(question).lower() not in ("y", "yes"):
        raise UsageError("nothing was changed", "Answer y, or name the tasks to redo.")


def _amount(found: Retirement) -> str:
    return f"{count(len(found.tasks), 'result')} ({size(found.size)})"
