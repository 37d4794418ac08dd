"""Deletes finished outputs on the user's word. Their tasks stay done."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from srmflow.campaign.collisions import read_among
from srmflow.errors import UsageError
from srmflow.manifest.history import History, read_record
from srmflow.manifest.record import UNKNOWN
from srmflow.planning.access import Progress, silent
from srmflow.planning.selection import select
from srmflow.planning.tracking import tracked
from srmflow.storage.store import Store
from srmflow.tasks import dropping
from srmflow.tasks.dropping import Drop
from srmflow.tasks.series import Task
from srmflow.tasks.survey import Survey
from srmflow.tasks.surveying import survey
from srmflow.tasks.workflow import Workflow

_FINISH_FIRST = "Finish or `exclude` what is unfinished, and then drop. Nothing was deleted."


@dataclass(frozen=True)
class Dropped:
    """What `drop` deleted, or would delete."""

    tasks: tuple[str, ...]
    files: int
    size: int
    irreplaceable: tuple[str, ...]
    """Those of `tasks` that are adopted or stale, so that another run would not give the same files."""
    unfinished: tuple[str, ...]
    """Chosen, and left alone."""


def drop(
    store: Store,
    workflow: Workflow,
    patterns: Sequence[str],
    names: Sequence[str] = (),
    *,
    delete: bool = False,
    progress: Progress = silent,
) -> Dropped:
    """`names` are globs for the outputs' names or paths. If any output is still needed, none is dropped."""
    chosen, state = select(workflow.series, patterns), survey(store, workflow)
    matched = {task: _matching(workflow, task, names) for task in chosen}
    if not any(matched.values()):
        have = ", ".join(dict.fromkeys(output.name for task in chosen for output in task.group.outputs))
        raise UsageError(
            "no output matches --name", f"These tasks have {have}. A folder or a pattern goes as a whole."
        )
    done = (task for task in chosen if task.id in state.done)
    drops = [Drop(task, [p for p in matched[task] if dropping.is_there(state, task.id, p)]) for task in done]
    drops = [one for one in drops if one.paths]
    _refuse_needed(state, drops)
    act = dropping.drop_one if delete else _sizes
    sizes = dict(tracked(store, lambda one: (one.task.id, act(store, state, one)), drops, progress))
    tasks, stale = tuple(task for task in sizes if sizes[task]), set(state.stale)
    return Dropped(
        tasks,
        sum(map(len, sizes.values())),
        sum(map(sum, sizes.values())),
        tuple(task for task in tasks if task in stale or state.done[task].code == UNKNOWN),
        tuple(task.id for task in chosen if task.id in state.unfinished and matched[task]),
    )


def _matching(workflow: Workflow, task: Task, names: Sequence[str]) -> list[str]:
    """Patterns that share a folder go together, so all of them must be chosen."""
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
    running = dropping.in_need(state)
    waiting_tasks = (task for task in workflow if task.id in running)
    if read := read_among(workflow, waiting_tasks, (path for one in drops for path in one.paths)):
        raise UsageError(f"an unfinished task has {min(read)} among its `inputs`", _FINISH_FIRST)
    for task, paths in drops if running else ():
        for output, target in zip(task.series.outputs, workflow.targets(task), strict=True):
            readers = dropping.readers(workflow, task, output) if target.path in paths else []
            if waiting := next((name for one in readers for name in one.ids() if name in running), None):
                how = "is unfinished" if waiting in state.unfinished else "will run again"
                raise UsageError(f"{waiting} {how}, and needs {target.name} of {task.id}", _FINISH_FIRST)


def _sizes(store: Store, state: Survey, one: Drop) -> list[int]:
    record = read_record(store, History(one.task.id), state.done[one.task.id])
    return [file.size for file in one.files(record)]
