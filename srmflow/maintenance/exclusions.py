"""Tasks that are left out on record. Their results, if any, stay where they are."""

from collections.abc import Iterable
from itertools import chain

from srmflow.errors import UsageError
from srmflow.manifest import markers
from srmflow.manifest.history import History
from srmflow.planning.access import Progress, bind_seeds, silent
from srmflow.planning.selection import select
from srmflow.planning.tracking import tracked
from srmflow.storage.redact import mask
from srmflow.storage.store import Store
from srmflow.tasks.listings import list_histories
from srmflow.tasks.workflow import Workflow

MAX_REASON = 1000


def exclude(
    store: Store, workflow: Workflow, tasks: Iterable[str], reason: str, progress: Progress = silent
) -> list[str]:
    """Returns the tasks that were not excluded before. The others keep their reason."""
    if not reason.strip() or len(reason) > MAX_REASON:
        raise UsageError(
            f"an exclusion needs a reason, of up to {MAX_REASON:,} characters",
            "Give one, as in --reason 'the detector was off'.",
        )
    fresh = [one for one in _histories(store, workflow, tasks) if not one.excluded]
    if fresh:
        bind_seeds(store, workflow)  # a number must go on meaning the same lines of a list
    tracked(store, lambda one: markers.exclude(store, one, mask(reason)), fresh, progress)
    return [one.task for one in fresh]


def include(
    store: Store, workflow: Workflow, tasks: Iterable[str], reason: str, progress: Progress = silent
) -> list[str]:
    """Returns the tasks that were excluded."""
    standing = [one for one in _histories(store, workflow, tasks) if one.excluded]
    tracked(store, lambda one: markers.include(store, one, mask(reason)[:MAX_REASON]), standing, progress)
    return [one.task for one in standing]


def reasons(store: Store, workflow: Workflow, tasks: Iterable[str] | None = None) -> dict[str, str]:
    """Why each excluded task is."""
    standing = [one for one in _histories(store, workflow, tasks) if one.excluded]
    return dict(store.map(lambda one: (one.task, markers.exclusion_reason(store, one)), standing))


def _histories(store: Store, workflow: Workflow, tasks: Iterable[str] | None) -> list[History]:
    store = store.wary()
    if tasks is None:
        return list(chain.from_iterable(list_histories(store, workflow.series)))
    return [
        one for (one,) in list_histories(store, [task.alone() for task in select(workflow.series, tasks)])
    ]
