"""Deletes outputs on purpose: the `temp` ones that no task needs any more, and those that `drop` names."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from srmflow.manifest import names
from srmflow.manifest.delete_guard import Cleared, DeleteGuard, FileToDelete, Kept, Recorded, irreplaceable
from srmflow.manifest.done import location
from srmflow.manifest.history import DROPPED, is_among, list_history, read_record
from srmflow.manifest.layout import Target
from srmflow.manifest.markers import mark_dropped
from srmflow.manifest.record import File, Record
from srmflow.storage.retry import Patience
from srmflow.storage.store import Store
from srmflow.tasks.finality import unsettled
from srmflow.tasks.listings import list_histories
from srmflow.tasks.needs import readers, will_read_parents, will_run
from srmflow.tasks.readiness import series_to_survey
from srmflow.tasks.series import Series, Task, merged
from srmflow.tasks.survey import Survey
from srmflow.tasks.surveying import survey, survey_part
from srmflow.tasks.workflow import Workflow

_WHY_KEPT = {
    Kept.UNRECORDED: "it is not the file that {} stored",
    Kept.UNVERIFIED: "it is only on tape, and no checksum shows that {} stored it",
}


class Drop(NamedTuple):
    """Some outputs of a task that is done."""

    task: Task
    paths: Sequence[str]

    def files(self, record: Record) -> list[File]:
        return [file for file in record.files if any(Target(path).holds(file.path) for path in self.paths)]


class Deleted(NamedTuple):
    """What came of a `Drop`."""

    sizes: Sequence[int] = ()
    irreplaceable: Kept | None = None
    """Why no run would bring the files back. They were deleted only if the user had named their kind."""


def spent(state: Survey, running: Container[str], tasks: Iterable[Task]) -> Iterator[Drop]:
    """The `temp` outputs whose readers are all done for good. What could not be made again is kept."""
    workflow, stale = state.workflow, set(state.stale)
    finished: dict[tuple[str, int, int], bool] = {}

    def is_finished(series: Series) -> bool:
        if (key := (series.prefix, series.numbers[0], len(series))) not in finished:
            finished[key] = all(name in state.done and name not in running for name in series.ids())
        return finished[key]

    for task in (task for task in tasks if task.id in state.done and task.id not in running):
        name = state.done[task.id]
        if (
            task.id not in stale
            and not name.is_adopted
            and state.fingerprints.is_as_good_as_todays(task, name)
        ):
            verdicts: dict[str, bool] = {}
            for output, target in zip(task.series.outputs, workflow.targets(task)):
                used_by = readers(workflow, task, output)
                is_spent = output.temp and bool(used_by) and all(map(is_finished, used_by))
                verdicts[target.path] = is_spent and verdicts.get(target.path, True)
            if paths := [path for path in verdicts if verdicts[path] and is_there(state, task.id, path)]:
                yield Drop(task, paths)


def is_there(state: Survey, task: str, path: str) -> bool:
    """Whether an output still exists: it was not dropped, or the drop was stopped before the deletion."""
    left = state.in_the_way.paths.get(task, ())
    return names.key(path) not in state.files.dropped.get(task, ()) or any(map(Target(path).holds, left))


def sweep(store: Store, state: Survey) -> None:
    """Drop every `temp` output of the campaign that no task needs any more."""
    all_series = state.workflow.series
    tasks = [task for series in all_series if any(out.temp for out in series.outputs) for task in series]
    drops = list(spent(state, will_read_parents(state), tasks)) if tasks else []
    if drops and store.may_cut_listings:  # a reader may seem done only because a listing hid its `redo`
        state = survey(store.wary(), state.workflow)
        drops = list(spent(state, will_read_parents(state), tasks))
    _drop_spent(store, state, drops)


def sweep_after(
    store: Store, workflow: Workflow, task: Task, remake: Container[str], outlook: Mapping[str, bool] | None
) -> None:
    """Drop what a task was the last to need. Of two readers that end together, one sees the other.

    A reader that the plan will `remake` is done, and still needs its inputs.
    """
    used = {
        parent: [one for output in temps for one in readers(workflow, parent, output)]
        for series in workflow.parents(task)
        if (temps := [output for output in series.used_by(task.group) if output.temp])
        for parent in series
    }
    # Events run in order, so for an output that they all read, the last ones nearly always settle it.
    many = {series for some in used.values() for series in some if len(series) > names.SHARD}
    if behind := {one for one in many if _without_record(store, [one.only(one.numbers[-names.SHARD :])])}:
        used = {parent: some for parent, some in used.items() if behind.isdisjoint(some)}
    if not used:
        return
    others = merged(series for some in used.values() for series in some)
    idle = _without_record(store, others)
    busy = {series.prefix for series in others if not idle.isdisjoint(series.ids())}
    ripe = [
        parent
        for parent, some in used.items()
        if all(series.prefix not in busy or idle.isdisjoint(series.ids()) for series in some)
    ]
    if not ripe:
        return
    all_readers = merged(one for parent in ripe for one in used[parent])
    trust_shared = task.group.per_event and outlook is not None
    all_series, on_trust = series_to_survey(workflow, all_readers, trust_shared=trust_shared)
    state = survey_part(store.wary(), workflow, all_series, on_trust)
    doubtful = set(unsettled(store, state, [one for one in all_series if one.prefix in on_trust], outlook))
    running = will_run(state, all_series, doubtful)
    running.update(name for name in state.files.dropped if name in remake)
    _drop_spent(store, state, spent(state, running, ripe))


def _without_record(store: Store, all_series: Sequence[Series]) -> set[str]:
    """The tasks that have no live record."""
    return {one.task for some in list_histories(store, all_series) for one in some if not one.live}


def _drop_spent(store: Store, state: Survey, drops: Iterable[Drop]) -> None:
    store.map(partial(drop_one, DeleteGuard(store), state), drops)


def lacks_an_input(store: Store, workflow: Workflow, task: Task) -> bool:
    """Whether a task could not run again, as one of its inputs is not to be found at any of its mirrors."""
    hasty = store.waiting(Patience(0))

    inputs = [*(item.sources for item in workflow.inputs(task)), *workflow.listed_mirrors(task)]
    return not all(any(map(hasty.shows, mirrors)) for mirrors in inputs)


def drop_one(
    guard: DeleteGuard, state: Survey, one: Drop, *, stale: bool = False, marked: bool = True
) -> Deleted:
    """Delete some outputs of a task. The marker comes first, so that a kill never damages the task.

    Without `marked` there is none, and the task counts as damaged until another call writes it.
    """
    store, name = guard.store, state.done[one.task.id]
    history = list_history(store, one.task.id)
    if name not in history.live or history.unrivalled not in (name, None):
        return Deleted()
    record, earlier = read_record(store, history, name), history.gone(name, DROPPED)
    if guard.protects(
        why := irreplaceable(record, stale=stale or lacks_an_input(store, state.workflow, one.task))
    ):
        return Deleted(irreplaceable=why)

    def screen(file: File) -> Cleared | Kept | None:
        path = location(store, file, in_place=name.token in history.in_place)
        ruling = guard.screen(FileToDelete(path, file.size, [Recorded(file, why)]))
        # Since an earlier drop, another task may have come to write here.
        if isinstance(ruling, Kept) and not is_among(file.path, earlier):
            import logging  # which most workers can do without

            logging.getLogger(__name__).warning(
                "warning: %s is kept: %s", store.url(path), _WHY_KEPT[ruling].format(one.task.id)
            )
        return ruling

    cleared = [file for file in store.map(screen, one.files(record)) if isinstance(file, Cleared)]
    if marked and (fresh := [path for path in one.paths if names.key(path) not in earlier]):
        mark_dropped(store, history, name, record, state.workflow.targets(one.task), fresh)
    if list_history(store, one.task.id).records != history.records:
        return Deleted()  # it has run again, and the files may be the new result's
    guard.delete(cleared)
    return Deleted([file.size for file in cleared], why)
