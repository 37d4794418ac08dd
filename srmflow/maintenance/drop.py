"""Deletes finished outputs on the user's word. Their tasks stay done."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from srmflow.campaign.collisions import read_among
from srmflow.errors import UsageError
from srmflow.manifest.delete_guard import DeleteGuard, Kept, irreplaceable, kinds_named
from srmflow.manifest.done import Expectation, verdict_of
from srmflow.manifest.history import History, list_history, read_record
from srmflow.manifest.record import UNKNOWN
from srmflow.planning.access import Progress, silent
from srmflow.planning.selection import select
from srmflow.planning.tracking import tracked
from srmflow.storage.faults import Fault, StorageError, ignoring
from srmflow.storage.store import Store
from srmflow.tasks import dropping, needs
from srmflow.tasks.dropping import Deleted, Drop
from srmflow.tasks.series import Task
from srmflow.tasks.survey import Survey
from srmflow.tasks.surveying import survey
from srmflow.tasks.workflow import Workflow

_FINISH_FIRST = "Finish or `exclude` what is missing, and then drop. Nothing was deleted."
_STILL_FULL = (
    "The files are deleted, but there is still no room to record that, so their tasks count as missing. "
    "Run `srmflow drop` again on these and more files, or on these once there is room."
)


@dataclass(frozen=True)
class DroppedOutputs:
    """What `drop` deleted, or would delete."""

    tasks: tuple[str, ...]
    files: int
    size: int
    irreplaceable: tuple[str, ...]
    """Those of `tasks` that are adopted or stale, so that another run would not give the same files."""
    unfinished: tuple[str, ...]
    """Chosen, and left alone."""
    kept_adopted: tuple[str, ...] = ()
    """Chosen, and left alone for lack of `adopted`."""
    kept_stale: tuple[str, ...] = ()
    """Chosen, and left alone for lack of `stale`."""


def drop(
    store: Store,
    workflow: Workflow,
    patterns: Sequence[str],
    names: Sequence[str] = (),
    *,
    delete: bool = False,
    adopted: bool = False,
    stale: bool = False,
    progress: Progress = silent,
) -> DroppedOutputs:
    """Drop the chosen tasks' outputs that match the globs in `names`. If one is still needed, none goes."""
    chosen = select(workflow.series, patterns)
    matched = {task: _matching(workflow, task, names) for task in chosen}
    if not any(matched.values()):
        have = ", ".join(dict.fromkeys(output.name for task in chosen for output in task.group.outputs))
        raise UsageError(
            "no output matches --name", f"These tasks have {have}. A folder or a pattern goes as a whole."
        )
    state = _survey(store.wary(), workflow, {task.id: paths for task, paths in matched.items()})
    done = (task for task in chosen if task.id in state.done)
    drops = [Drop(task, [p for p in matched[task] if dropping.is_there(state, task.id, p)]) for task in done]
    drops = [one for one in drops if one.paths]
    _refuse_needed(state, drops)
    guard = DeleteGuard(store, kinds_named(adopted=adopted, stale=stale))
    outdated = {*state.stale, *(one.task.id for one in drops if state.done[one.task.id].code == UNKNOWN)}
    act = _delete if delete else _preview
    in_order = act(guard, state, drops, outdated, progress)
    ends = {one.task.id: end for one, end in zip(drops, in_order, strict=True)}
    kept = {task: end.irreplaceable for task, end in ends.items() if guard.protects(end.irreplaceable)}
    return DroppedOutputs(
        tasks=tuple(task for task, end in ends.items() if end.sizes),
        files=sum(len(end.sizes) for end in ends.values()),
        size=sum(sum(end.sizes) for end in ends.values()),
        irreplaceable=tuple(task for task, end in ends.items() if end.sizes and end.irreplaceable),
        unfinished=tuple(task.id for task in chosen if task.id in state.unfinished and matched[task]),
        kept_adopted=tuple(task for task, why in kept.items() if why is Kept.ADOPTED),
        kept_stale=tuple(task for task, why in kept.items() if why is Kept.STALE),
    )


def _survey(store: Store, workflow: Workflow, matched: Mapping[str, Sequence[str]]) -> Survey:
    """A survey in which tasks count as done if all that they have lost is to be dropped anyway.

    That is how a drop on a full storage leaves them, when it is stopped before its markers.
    """
    state = survey(store, workflow)
    if not state.files.lost:
        return state
    as_made = survey(store, workflow, as_made=True)

    def lacks_only_these(name: str) -> bool:
        paths, history = matched.get(name), list_history(store, name)
        if not paths or (result := as_made.files.lost[name]) != history.unrivalled:
            return False
        verdict = verdict_of(store, history, Expectation())
        if verdict.name != result or any(problem.kind != "lost" for problem in verdict.problems):
            return False
        files = Drop(workflow.task(name), paths).files(read_record(store, history, result))
        return {problem.url for problem in verdict.problems} <= {store.url(file.path) for file in files}

    return as_made if all(store.map(lacks_only_these, as_made.files.lost)) else state


def _preview(
    guard: DeleteGuard, state: Survey, drops: Sequence[Drop], stale: Container[str], progress: Progress
) -> list[Deleted]:
    def preview(one: Drop) -> Deleted:
        record = read_record(guard.store, History(one.task.id), state.done[one.task.id])
        is_stale = one.task.id in stale or dropping.lacks_an_input(guard.store, state.workflow, one.task)
        why = irreplaceable(record, stale=is_stale)
        return Deleted([] if guard.protects(why) else [file.size for file in one.files(record)], why)

    return tracked(guard.store, preview, drops, progress)


def _delete(
    guard: DeleteGuard, state: Survey, drops: Sequence[Drop], stale: Container[str], progress: Progress
) -> list[Deleted]:
    """Delete the outputs. Where not even an empty marker fits, the files go first, and make room for it."""
    unmarked: list[Drop] = []

    def drop_one(one: Drop, *, marked: bool = True) -> Deleted:
        return dropping.drop_one(guard, state, one, stale=one.task.id in stale, marked=marked)

    def drop_or_make_room(one: Drop) -> Deleted:
        with ignoring(Fault.QUOTA):
            return drop_one(one)
        unmarked.append(one)
        return drop_one(one, marked=False)

    ends = tracked(guard.store, drop_or_make_room, drops, progress)
    try:
        guard.store.map(drop_one, unmarked)
    except StorageError as error:
        if error.fault is Fault.QUOTA:
            error.remedy = _STILL_FULL
        raise
    return ends


def _matching(workflow: Workflow, task: Task, names: Sequence[str]) -> list[str]:
    """The paths of the outputs that `names` choose. Patterns that share a folder must all be chosen."""
    wanted: dict[str, bool] = {}
    for path, _, name in workflow.targets(task):
        spellings = (name, name.rstrip("/"), path, path.rstrip("/"))
        is_named = not names or any(
            text == glob or fnmatchcase(text, glob) for text in spellings for glob in names
        )
        wanted[path] = is_named and wanted.get(path, True)
    return [path for path in wanted if wanted[path]]


def _refuse_needed(state: Survey, drops: Sequence[Drop]) -> None:
    workflow = state.workflow
    running = needs.will_read_parents(state)
    waiting_tasks = (task for task in workflow if task.id in running)
    if read := read_among(workflow, waiting_tasks, (path for one in drops for path in one.paths)):
        raise UsageError(f"a missing task has {min(read)} among its `inputs`", _FINISH_FIRST)
    if not running:
        return
    for task, paths in drops:
        for output, target in zip(task.series.outputs, workflow.targets(task), strict=True):
            readers = needs.readers(workflow, task, output) if target.path in paths else []
            if waiting := next((name for one in readers for name in one.ids() if name in running), None):
                how = "is missing" if waiting in state.unfinished else "will run again"
                raise UsageError(f"{waiting} {how}, and needs {target.name} of {task.id}", _FINISH_FIRST)
