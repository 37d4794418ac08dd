"""Vouches for a task by the name of its record, since reading one costs SRM five calls and a transfer."""

from collections.abc import Iterable

from srmflow.maintenance.audit.examination import Level
from srmflow.maintenance.recorded import TaskRecords
from srmflow.manifest import names
from srmflow.manifest.history import History
from srmflow.manifest.record import File, Record
from srmflow.manifest.shortcut import plainly_done
from srmflow.planning.access import Progress
from srmflow.planning.tracking import tracked
from srmflow.storage import transfer, urls
from srmflow.storage.faults import Fault, ignoring
from srmflow.storage.store import Store
from srmflow.tasks.listings import TaskListing, list_series
from srmflow.tasks.workflow import Workflow


def vouched_by_name(
    store: Store, workflow: Workflow | None, histories: Iterable[History], level: Level, progress: Progress
) -> dict[str, TaskRecords]:
    """Those of `histories` that are sound at `level`, with as much of their records as the storage shows.

    The others must be read: a seal that does not match cannot tell what is wrong.
    """
    if workflow is None or level is Level.READ or urls.is_local(store.root):
        return {}
    simple = set(histories)
    listings = [
        one for some in list_series(store, workflow, workflow.series) for one in some if one.history in simple
    ]
    found = tracked(store, lambda one: _vouch(store, one, level), listings, progress)
    return {stored.history.task: stored for stored in found if stored}


def _vouch(store: Store, task_listing: TaskListing, level: Level) -> TaskRecords | None:
    history, targets, seen = task_listing
    if history.removals or (name := plainly_done(history, targets, seen)) is None:
        return None
    sums = dict.fromkeys(seen, "")
    if level is Level.CHECKSUM:
        if not (own := _checksum(store, history.path(name))):
            return None
        sums = {path: _checksum(store, path) for path in seen}
        if names.seal(own, sums.items()) != name.seal:
            return None
    files = tuple(File("", path, size, sums[path]) for path, size in seen.items())
    return TaskRecords(history, {name: Record(history.task, files)}, {})


def _checksum(store: Store, path: str) -> str:
    with ignoring(Fault.ABSENT, Fault.OFFLINE):
        return transfer.server_checksum(store, path) or ""
    return ""
