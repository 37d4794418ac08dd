"""Retires results on the user's word, so that the next plan runs their tasks again."""

from collections.abc import Sequence
from dataclasses import dataclass

from srmflow.errors import UsageError
from srmflow.maintenance.recorded import TaskRecords, read_task_records, refuse_newer_formats
from srmflow.manifest.history import History, list_all
from srmflow.manifest.markers import retire
from srmflow.planning.access import Progress, silent
from srmflow.planning.selection import select, whole_code
from srmflow.planning.tracking import tracked
from srmflow.storage.backend import Entry
from srmflow.storage.store import Store
from srmflow.tasks.acceptances import PARENTS
from srmflow.tasks.listings import list_histories
from srmflow.tasks.mixtures import find_mixtures
from srmflow.tasks.needs import will_read_parents
from srmflow.tasks.series import UNNUMBERED, Series, group_of
from srmflow.tasks.spec import Group
from srmflow.tasks.survey import Survey
from srmflow.tasks.surveying import survey
from srmflow.tasks.workflow import Workflow
from srmflow.worker import checkpoint
from srmflow.worker.parking import Parking


@dataclass(frozen=True)
class Retirement:
    tasks: tuple[str, ...]
    """Those of the chosen tasks that had a record to retire."""
    size: int
    """The bytes of their results."""
    waiting: tuple[str, ...] = ()
    """Chosen events that are stale only because what they read is stale or unfinished."""
    restarted: tuple[str, ...] = ()
    """Chosen tasks whose checkpoints or parked results were removed."""


def redo(
    store: Store,
    workflow: Workflow | None,
    patterns: Sequence[str],
    *,
    stale: bool = False,
    code: str = "",
    dry_run: bool = False,
    progress: Progress = silent,
) -> Retirement:
    """Retire the chosen tasks' results, or all. With no workflow, the tasks are those of the manifest."""
    if stale and workflow is None:
        raise UsageError("--stale needs the campaign file, to know today's code", "Drop --storage.")
    chosen = _recorded_tasks(store) if workflow is None else workflow.series
    if patterns and (chosen or workflow is not None):
        chosen = [task.alone() for task in select(chosen, patterns)]
    listed = list_histories(store.wary(), chosen)
    standing = [one for some in listed for one in some if one.unretired or one.newer]
    if code:
        code = whole_code(code, {found for history in standing for found in _codes(history)})
        standing = [history for history in standing if code in _codes(history)]
    waiting: tuple[str, ...] = ()
    # Asked second, so that a result which is made meanwhile is not taken for its forerunner.
    if stale and workflow is not None:
        state = survey(store, workflow)
        outdated = state.stale_itself | _blocking(state)
        standing = [history for history in standing if history.task in outdated]
        heirs = set(state.stale) - outdated
        waiting = tuple(name for one in chosen if one.group.is_events for name in one.ids() if name in heirs)
    recorded_tasks = read_task_records(store, standing, lambda done, total: progress(done, 2 * total))
    refuse_newer_formats(store, recorded_tasks)
    saved = [] if stale or code else _unfinished_work(store, workflow)
    ids = {task for series in chosen for task in series.ids()} if saved else set()
    checkpoints = {path: task for task, path, _ in saved if task in ids}
    reason = f"redo --code {code}" if code else "redo --stale" if stale else "redo"
    if not dry_run:
        store.map(store.remove, checkpoints)
        tracked(
            store,
            lambda stored: retire(store, stored.history, reason),
            recorded_tasks,
            lambda done, total: progress(total + done, 2 * total),
        )
    retired = tuple(stored.history.task for stored in recorded_tasks)
    return Retirement(
        retired, sum(map(_size, recorded_tasks)), waiting, tuple(dict.fromkeys(checkpoints.values()))
    )


def _codes(history: History) -> set[str]:
    """The code of the record that stands for the task's result, or after a race of all that may."""
    return {name.code for name in ([history.unrivalled] if history.unrivalled else history.live)}


def _blocking(state: Survey) -> set[str]:
    """Events whose parents are to run again, and which cannot wait for that: the run would make a mixture."""
    mixtures = find_mixtures(state, will_read_parents(state), lambda *_: True) if state.changes else []
    events = (task for mixture in mixtures for series in mixture.stale for task in series.ids())
    return {task for task in events if any(one.kind == PARENTS for one in state.changes.get(task, ()))}


def _unfinished_work(store: Store, workflow: Workflow | None) -> list[tuple[str, str, Entry]]:
    """Checkpoints and parked results, from which a task would go on in place of starting afresh."""
    parking = Parking.of(store, workflow.spec) if workflow is not None else None
    return [*checkpoint.of_all_tasks(store), *(parking.files() if parking else ())]


def _recorded_tasks(store: Store) -> list[Series]:
    """Bare ids, to select from."""
    numbers: dict[tuple[str, bool], list[int]] = {}
    for history in list_all(store):
        prefix, _, leaf = history.task.rpartition("/")
        if prefix and leaf.isdecimal() and leaf == str(int(leaf)):
            numbers.setdefault((prefix, True), []).append(int(leaf))
        else:
            numbers[history.task, False] = [UNNUMBERED]
    return [
        Series(Group(group_of(prefix), (), ()), prefix, {}, sorted(found))
        for (prefix, _), found in sorted(numbers.items())
    ]


def _size(stored: TaskRecords) -> int:
    name = stored.history.unrivalled
    records = [stored.records[name]] if name in stored.records else stored.live[:1]
    return sum(file.size for record in records for file in record.files)
