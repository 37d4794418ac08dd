from collections.abc import Sequence

from srmflow.errors import UsageError
from srmflow.maintenance import exclusions
from srmflow.operations.base import Context, Result
from srmflow.planning.access import opened
from srmflow.render.text import count, some
from srmflow.results.trace import Exclusion


class Excluded(Result):
    changed: list[str]


class Exclusions(Result):
    excluded: list[Exclusion]


def exclude(
    context: Context, tasks: Sequence[str], *, reason: str, undo: bool, only_list: bool
) -> Excluded | Exclusions:
    if only_list:
        if undo or reason:
            raise UsageError("--list only shows", "Give it without --undo and --reason.")
        return _listed(context, tasks)
    if not tasks:
        raise UsageError("no task is named", "Name some, or see what is excluded with --list.")
    change = exclusions.include if undo else exclusions.exclude
    with opened(context.campaign()) as (store, workflow), context.progress("Recording") as progress:
        changed = change(store, workflow, tasks, reason, progress)
    text = f"Nothing changed: {'none of them is excluded' if undo else 'they are excluded already'}."
    if changed:
        text = f"{'Took back' if undo else 'Excluded'} {count(len(changed), 'task')}: {some(changed)}."
    return Excluded(changed=changed, warnings=context.warnings, _text=text)


def _listed(context: Context, tasks: Sequence[str]) -> Exclusions:
    with opened(context.campaign()) as (store, workflow):
        reasons = exclusions.reasons(store, workflow, tasks or None)
    return Exclusions(
        excluded=[Exclusion(*pair) for pair in reasons.items()],
        warnings=context.warnings,
        _text="\n".join(f"{task}: {' '.join(why.split())}" for task, why in reasons.items()),
        _hints=[] if reasons else ["Nothing is excluded."],
    )
