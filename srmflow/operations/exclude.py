from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from srmflow.errors import UsageError
from srmflow.maintenance import exclusions
from srmflow.operations.context import Context
from srmflow.operations.result import Result
from srmflow.planning.access import opened


class Exclusion(NamedTuple):
    task: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class Excluded(Result):
    changed: list[str]


@dataclass(frozen=True, kw_only=True)
class Exclusions(Result):
    excluded: list[Exclusion]


def exclude(context: Context, tasks: Sequence[str], *, reason: str, undo: bool) -> Excluded:
    if not tasks:
        raise UsageError("no task is named", "Name some, or see what is excluded with --list.")
    change = exclusions.include if undo else exclusions.exclude
    with opened(context.campaign()) as (store, workflow), context.progress("Recording") as progress:
        return Excluded(changed=change(store, workflow, tasks, reason, progress), warnings=context.warnings)


def list_excluded(context: Context, tasks: Sequence[str], *, reason: str, undo: bool) -> Exclusions:
    if undo or reason:
        raise UsageError("--list only shows", "Give it without --undo and --reason.")
    with opened(context.campaign()) as (store, workflow):
        reasons = exclusions.reasons(store, workflow, tasks or None)
    return Exclusions(excluded=[Exclusion(*pair) for pair in reasons.items()], warnings=context.warnings)
