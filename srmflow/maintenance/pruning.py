"""What `clean` finds besides uploads: old plans, spent checkpoints or parked results, unused software."""

import shutil
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from srmflow.campaign.model import Campaign
from srmflow.errors import UsageError
from srmflow.maintenance.clean import SAFE_AGE, Leftover, Leftovers
from srmflow.manifest.delete_guard import FileToDelete
from srmflow.runners import registry
from srmflow.runners.folder import SHARED, plan_folders
from srmflow.runners.run_state import RunState
from srmflow.storage.backend import Entry
from srmflow.storage.store import Store
from srmflow.tasks.surveying import survey
from srmflow.tasks.workflow import Workflow
from srmflow.worker import checkpoint, checksummed, software
from srmflow.worker.job import JOB_FILE
from srmflow.worker.parking import Parking


def old_plans(campaign: Campaign, older_than: float) -> tuple[list[Path], list[Path]]:
    """The old plans, and those that stay: the young, the newest, and the rounds of a live run."""
    folders = plan_folders(campaign)
    live = {one for folder in registry.live_folders(campaign) for one in RunState.of(folder).rounds}
    old = [
        folder
        for folder in folders[:-1]
        if time.time() - folder.stat().st_mtime >= older_than and folder not in live
    ]
    return old, [folder for folder in folders if folder not in old]


def remove_plans(folders: Sequence[Path]) -> None:
    try:
        for folder in folders:
            shutil.rmtree(folder)
        for shared in {folder.with_name(SHARED) for folder in folders}:
            for file in shared.glob("*"):
                if file.stat().st_nlink == 1:
                    file.unlink()
    except OSError as error:
        raise UsageError(f"cannot delete {error.filename}: {error.strerror}", "Delete it by hand.") from None


def add_leftovers(
    cleaning: Leftovers, workflow: Workflow, kept_plans: Iterable[Path], older_than: float, *, set_aside: bool
) -> None:
    """Add spent checkpoints, parked results and, with `set_aside`, the software of older results."""
    store = cleaning.guard.store
    jobs = [file.read_text() for folder in kept_plans for file in folder.glob(JOB_FILE)]
    unused = _unused_software(store, [repr(workflow.spec.groups), *jobs])
    for leftover in (*_spent_savings(cleaning, workflow), *unused):
        if leftover.kind == "software" and not set_aside:
            cleaning.set_aside.append(leftover)
        elif leftover.age < older_than:
            cleaning.young.append(leftover)
        else:
            cleaning.propose({leftover: FileToDelete(leftover.path, leftover.size, unrecorded_too=True)})


def _spent_savings(cleaning: Leftovers, workflow: Workflow) -> Iterator[Leftover]:
    """The checkpoints and parked results of done tasks. A worker removes them, unless it is killed."""
    store = cleaning.guard.store
    parking = Parking.of(store, workflow.spec)
    files = {"checkpoint": checkpoint.of_all_tasks(store), "parked": parking.files() if parking else []}
    done = survey(store, workflow).done if any(files.values()) else {}
    for kind, some in files.items():
        for task, path, entry in some:
            if task in done:
                yield _leftover(store, path, kind, entry)
            elif kind == "parked":
                cleaning.parked.append(_leftover(store, path, kind, entry))


def _unused_software(store: Store, users: Sequence[str]) -> Iterator[Leftover]:
    """The stored archives and images whose digest stands in none of the texts in `users`."""
    for stored_file in checksummed.listed(store, software.FOLDER):
        if (entry := store.stat(stored_file.path)) is None:
            continue
        if entry.size != stored_file.content.size:
            if (torn := _leftover(store, stored_file.path, "upload", entry)).age >= SAFE_AGE:
                yield torn
        elif not any(stored_file.label in text for text in users):
            yield _leftover(store, stored_file.path, "software", entry)


def _leftover(store: Store, path: str, kind: str, entry: Entry) -> Leftover:
    return Leftover(path, path, kind, entry.size, max(0.0, store.clock.now() - entry.mtime))
