"""Sorts the done tasks by the version of the code that made them."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from srmflow.campaign.known_versions import KnownVersions
from srmflow.planning.changes import code_diff, other_changes
from srmflow.storage.store import Store
from srmflow.tasks.fingerprints import has_code_of
from srmflow.tasks.series import Task
from srmflow.tasks.survey import Survey


class AcceptedChange(NamedTuple):
    """One `accept`, and how many of some events are not stale thanks to it."""

    reason: str
    time: int
    events: int


class CodeVersion(NamedTuple):
    code: str
    step: str
    tasks: tuple[str, ...]
    today: bool
    """Its code is the campaign's now."""
    stale: int
    accepted: tuple[AcceptedChange, ...]
    diff: str
    """Against today's files, command and environment. Sentences tell what a unified diff cannot."""


def code_versions(
    state: Survey, chosen: Sequence[Task] = (), diff: Callable[[Sequence[Task]], str] = lambda _: ""
) -> tuple[CodeVersion, ...]:
    """The versions that made the chosen tasks, or else the events: a done step always has today's code."""
    events = (task for series in state.workflow.series if series.group.is_events for task in series)
    alike: dict[tuple[str, str], list[Task]] = {}
    for task in chosen or events:
        if task.id in state.done:
            alike.setdefault((task.group.name, state.done[task.id].code), []).append(task)
    stale = set(state.stale)
    return tuple(
        CodeVersion(
            code=code,
            step=step,
            tasks=tuple(task.id for task in tasks),
            today=all(has_code_of(task, state.done[task.id]) for task in tasks),
            stale=sum(task.id in stale for task in tasks),
            accepted=accepted_changes(state, (task.id for task in tasks)),
            diff=diff(tasks),
        )
        for (step, code), tasks in alike.items()
    )


def accepted_changes(state: Survey, tasks: Iterable[str]) -> tuple[AcceptedChange, ...]:
    counts = Counter(one for task in tasks for one in state.accepted.get(task, ()))
    return tuple(AcceptedChange(reason=one.reason, time=one.time, events=counts[one]) for one in counts)


def diff_text(store: Store, state: Survey, versions: KnownVersions, tasks: Sequence[Task]) -> str:
    """For the tasks of one version. Samples that once shared their code may differ today."""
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
