"""Sorts the done tasks by the version of the code that made them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from srmflow.campaign.known_versions import KnownVersions
from srmflow.planning.changes import code_diff, other_changes
from srmflow.storage.store import Store
from srmflow.tasks.fingerprints import has_code_of
from srmflow.tasks.series import Task
from srmflow.tasks.survey import Survey


@dataclass(frozen=True, kw_only=True)
class AcceptedChange:
    """One `accept`, and how many of some events are not stale thanks to it."""

    reason: str
    time: int
    events: int


@dataclass(frozen=True, kw_only=True)
class CodeVersion:
    code: str
    step: str
    tasks: tuple[str, ...]
    today: bool
    """Its code is the campaign's now."""
    stale: int
    accepted: tuple[AcceptedChange, ...]
    diff: str = ""
    """Against today's files, command and environment. Sentences tell what a unified diff cannot."""


def done_by_code(state: Survey, tasks: Iterable[Task]) -> list[list[Task]]:
    """In the order of each version's first task."""
    found: dict[tuple[str, str], list[Task]] = {}
    for task in tasks:
        if task.id in state.done:
            found.setdefault((task.group.name, state.done[task.id].code), []).append(task)
    return list(found.values())


def version_summary(state: Survey, tasks: Sequence[Task], diff: str = "") -> CodeVersion:
    """For one of the lists of `done_by_code`. It asks the storage nothing."""
    ids, stale = tuple(task.id for task in tasks), set(state.stale)
    return CodeVersion(
        code=state.done[ids[0]].code,
        step=tasks[0].group.name,
        tasks=ids,
        today=all(has_code_of(task, state.done[task.id]) for task in tasks),
        stale=len(stale.intersection(ids)),
        accepted=accepted_changes(state, ids),
        diff=diff,
    )


def accepted_changes(state: Survey, tasks: Iterable[str]) -> tuple[AcceptedChange, ...]:
    counts = Counter(one for task in tasks for one in state.accepted.get(task, ()))
    return tuple(AcceptedChange(reason=one.reason, time=one.time, events=counts[one]) for one in counts)


def diff_text(store: Store, state: Survey, versions: KnownVersions, tasks: Sequence[Task]) -> str:
    """For one of the lists of `done_by_code`. Samples that once shared their code may differ today."""
    lines: list[str] = []
    changed = {task.group.code: task.group for task in tasks if not has_code_of(task, state.done[task.id])}
    for group in changed.values():
        if len(changed) > 1:
            lines.append(f"For {group.table}:")
        lines += code_diff(versions, state.done[tasks[0].id].code, group).lines
    lines += [
        f"For {events:,} of them, {text}." for text, events in other_changes(store, state, tasks).items()
    ]
    return "".join(f"{line}\n" for line in lines)
