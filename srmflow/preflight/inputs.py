"""Whether the unfinished tasks will find their inputs."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from srmflow.storage.backend import FOLDER
from srmflow.storage.faults import Fault, StorageError
from srmflow.storage.retry import Patience
from srmflow.storage.store import Store
from srmflow.tasks.series import Task
from srmflow.tasks.survey import Survey
from srmflow.tasks.workflow import Workflow
from srmflow.worker.outcome import CheckResult

SAMPLE = 100
"""The tasks of one group whose inputs are asked for."""


class _Wanted(NamedTuple):
    sources: tuple[str, ...]
    is_folder: bool
    shared: bool
    """No task of some series can run without it."""


class _Lack(NamedTuple):
    wanted: _Wanted
    message: str
    certain: bool


def inputs(store: Store, state: Survey) -> Iterator[CheckResult]:
    """Look for the inputs. A few events that lack their own are a warning, and do not hold up the rest."""
    workflow, hasty = state.workflow, store.waiting(Patience(0))
    for group in workflow.spec.groups:
        own = [series for series in workflow.series if series.group is group]
        if not (group.inputs or any(series.source == "files" for series in own)):
            continue
        tasks = [task for series in own for task in series if task.id in state.unfinished]
        sample = tasks[:: (len(tasks) - 1) // SAMPLE + 1] if tasks else []
        wanted = list(dict.fromkeys(item for task in sample for item in _wanted(workflow, task)))
        lacks = list(filter(None, store.map(lambda item: _lack(hasty, item), wanted)))
        if lacks and not group.is_events:
            lacks = _not_produced(workflow, lacks)
        whose = group.key if sample == tasks else f"{len(sample)} of the {len(tasks):,} tasks of {group.key}"
        if lacks:
            has_run = any(task in state.done for series in own for task in series.ids())
            yield _missing(whose, wanted, lacks, has_run)
        elif wanted:
            yield CheckResult("inputs", "ok", f"{whose}: {len(wanted):,} asked for, none is missing")


def _wanted(workflow: Workflow, task: Task) -> Iterator[_Wanted]:
    for declared, item in zip(task.group.inputs, workflow.inputs(task), strict=True):
        shared = workflow.is_shared(task.series, declared)
        yield _Wanted(item.sources, item.name.endswith("/"), shared)
    yield from (_Wanted(mirrors, False, False) for mirrors in workflow.listed_mirrors(task)[:10])


def _lack(store: Store, wanted: _Wanted) -> _Lack | None:
    messages, certain = [], True
    for source in wanted.sources:
        try:
            size = store.size(source)
        except StorageError as error:
            messages.append(error.message)
            certain &= error.fault is not Fault.TRANSIENT
            continue
        if size is not None and (size == FOLDER) == wanted.is_folder:
            return None
        wrong_kind = "is a file, not a folder" if wanted.is_folder else "is a folder, not a file"
        messages.append(f"{store.url(source)} {'does not exist' if size is None else wrong_kind}")
    return _Lack(
        wanted, ", and ".join(messages) or "Rucio has no replica of a file that can be read", certain
    )


def _not_produced(workflow: Workflow, lacks: Sequence[_Lack]) -> list[_Lack]:
    """Without the inputs that an earlier task has yet to store."""
    paths = {
        path
        for series in workflow.series
        for out in series.outputs
        for path in workflow.render(series, out.to)
    }
    folders = {folder for path in paths for folder in _folders(path)}

    def is_produced(source: str) -> bool:
        return source in paths or f"{source}/" in folders or not paths.isdisjoint(_folders(source))

    return [lack for lack in lacks if not any(map(is_produced, lack.wanted.sources))]


def _folders(path: str) -> list[str]:
    return [path[: end + 1] for end, letter in enumerate(path) if letter == "/"]


def _missing(whose: str, wanted: Sequence[_Wanted], lacks: Sequence[_Lack], has_run: bool) -> CheckResult:
    own = sum(not item.shared for item in wanted)
    none_of_own = not has_run and own == sum(lack.certain and not lack.wanted.shared for lack in lacks)
    fatal = [lack for lack in lacks if lack.certain and (lack.wanted.shared or none_of_own)]
    more = f" ({len(lacks):,} of {len(wanted):,} inputs were not found)" if len(lacks) > 1 else ""
    message = f"{whose}: {(fatal or lacks)[0].message}{more}"
    if fatal:
        return CheckResult("inputs", "failure", message, "Put it there, or correct its path in the campaign.")
    return CheckResult(
        "inputs", "warning", message, "Tasks fail without their inputs. See `srmflow exclude`."
    )
