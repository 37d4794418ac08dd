"""Holds the plain inputs that tasks staged against their recorded checksums. A plan knows many by address."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from srmflow.errors import UsageError
from srmflow.maintenance.audit.claims import Finding
from srmflow.maintenance.audit.examination import Level
from srmflow.maintenance.recorded import Staged, TaskRecords
from srmflow.manifest.formats import format_of
from srmflow.manifest.history import STALE
from srmflow.manifest.markers import mark
from srmflow.manifest.names import RecordName
from srmflow.storage import transfer
from srmflow.storage.faults import StorageError
from srmflow.storage.retry import Patience
from srmflow.storage.store import Store
from srmflow.tasks.stamps import Stamps
from srmflow.tasks.workflow import Workflow

Vouches = Callable[[str, RecordName], bool]
"""Whether the name of a task's record shows that its plain inputs are unchanged."""


def by_fingerprint(store: Store, workflow: Workflow | None) -> Vouches:
    if workflow is None:
        return lambda task, name: False
    if not any(group.inputs for group in workflow.spec.groups) and not any(
        sample.source == "files" for sample in workflow.spec.samples
    ):
        return lambda task, name: True
    stamps = Stamps(store, workflow)

    def vouches(task_id: str, name: RecordName) -> bool:
        with suppress(UsageError, StorageError):  # an orphan, or an input that cannot be asked
            task = workflow.task(task_id)
            shared = all(workflow.is_shared(task.series, item) for item in task.group.inputs)
            # Rucio never gives a name other content, and a replica may go at any time.
            is_listed = task.series.source == "files" and not (
                task.series.sample and task.series.sample.rucio
            )
            if shared and not (is_listed and task.group.is_events):
                return not task.group.inputs or (format_of(name).knows_contents and stamps.match(task, name))
        return False

    return vouches


def changed_inputs(
    store: Store, recorded_tasks: Sequence[TaskRecords], vouches: Vouches, level: Level, *, repair: bool
) -> tuple[list[Finding], int]:
    """The findings, and how many inputs could not be compared. One that is gone is no finding."""
    doubtful = [
        (history.task, name, stored.records[name].about["staged"])
        for stored in recorded_tasks
        for history in [stored.history]
        for name in history.live
        if name in stored.records and name.token not in history.stale and not vouches(history.task, name)
    ]
    asked = list({one for _, _, staged in doubtful for one in staged})
    hasty = store.waiting(Patience(0))
    changes = dict(zip(asked, store.map(lambda one: _change(hasty, one, level), asked), strict=True))
    changed = [(task, name, one) for task, name, staged in doubtful for one in staged if changes[one]]
    if repair:
        records = {(task, name.token) for task, name, _ in changed}
        store.map(lambda pair: mark(store, pair[0], STALE, pair[1], "audit: an input has changed"), records)
    findings = [Finding(task, "input", store.url(one.path), changes[one] or "") for task, _, one in changed]
    return findings, list(changes.values()).count(None)


def _change(store: Store, staged: Staged, level: Level) -> str | None:
    """How the input differs, or None if that is not known."""
    with suppress(StorageError):
        if (size := store.size(staged.path)) not in (None, staged.size):
            return f"{size} bytes, and {staged.size} when the task ran"
        if size is None or level is Level.LIST:
            return ""
        ask = transfer.read_checksum if level is Level.READ else transfer.checksum
        found = ask(store, staged.path, size)
        return "" if found == staged.adler32 else f"Adler-32 {found}, and {staged.adler32} when the task ran"
    return None
