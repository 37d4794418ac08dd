"""The audit: reads the records, examines each task, and gathers the findings."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from srmflow.errors import UsageError
from srmflow.maintenance.audit import claims, inputs
from srmflow.maintenance.audit.by_name import vouched_by_name
from srmflow.maintenance.audit.claims import Finding
from srmflow.maintenance.audit.examination import Examination, Level, examine
from srmflow.maintenance.recorded import TaskRecords, changed_since, read_task_records, sizes_beside
from srmflow.manifest import names
from srmflow.manifest.history import RETIRED, TORN, list_all
from srmflow.manifest.markers import mark
from srmflow.manifest.names import BY_AUDIT
from srmflow.planning.access import Progress, silent
from srmflow.planning.tracking import tracked
from srmflow.storage.store import SECOND_LOOKS, Store
from srmflow.tasks.listings import list_series
from srmflow.tasks.series import natural
from srmflow.tasks.workflow import Workflow


@dataclass(frozen=True)
class AuditFindings:
    level: str
    checked: int
    """Tasks that have a record which is not retired."""
    findings: tuple[Finding, ...]
    retired: tuple[str, ...] = ()
    """The tasks of which a repair retired a record."""
    unverified: int = 0
    """Files of which only the size was compared, since they would have to be read from tape."""
    pending: tuple[str, ...] = ()
    """Tasks that are being committed, or whose renames the next run finishes. They were not judged."""
    debris: int = 0
    """Uploads and set-aside files that lie beside recorded outputs, and that no live record names."""
    unread: int = 0
    """Records whose names vouched for them, so that their seeds were not compared."""
    unasked_inputs: int = 0
    """Inputs whose storage did not answer, so that they were not compared."""

    @property
    def whole(self) -> bool:
        """It has checked all that its level asks for, and found nothing."""
        return not (self.findings or self.unverified or self.unasked_inputs)


def audit(
    store: Store, workflow: Workflow | None, level: str, *, repair: bool = False, progress: Progress = silent
) -> AuditFindings:
    """Audit the storage. With no workflow there are no orphans, and final paths are guessed from records."""
    if level not in list(Level):
        raise UsageError(f"there is no audit level {level!r}", f"Choose one of {', '.join(Level)}.")
    histories = list_all(store)
    vouches = inputs.by_fingerprint(store, workflow)
    simple = (one for one in histories if len(one.records) == 1 and vouches(one.task, one.records[0]))
    sealed = vouched_by_name(store, workflow, simple, Level(level), progress)
    unsealed = [history for history in histories if history.task not in sealed]
    read = read_task_records(store, unsealed, lambda done, total: progress(done, 2 * total))
    recorded_tasks = [*sealed.values(), *read]
    sizes = sizes_beside(store, sorted(claims.recorded_paths(recorded_tasks)))
    owners = _owners(store, workflow, recorded_tasks, sizes)
    exams = _examine(store, read, sizes, Level(level), progress)
    # A worker that commits meanwhile is no finding, and its record must not be retired.
    suspicious = any(exam.problems for exam in exams) or any(claims.unrecorded(store, recorded_tasks, owners))
    if suspicious:
        store.require_present()
    changed = changed_since(store, recorded_tasks) if suspicious else []
    busy = {stored.history.task for stored in changed}
    judged = {h.history.task: exam for h, exam in zip(read, exams, strict=True) if h.history.task not in busy}
    altered, unasked = inputs.changed_inputs(store, read, vouches, Level(level), repair=repair)
    findings = [
        *altered,
        *(Finding(task, *problem) for task, exam in judged.items() for problem in exam.problems),
        *claims.unrecorded(store, [*recorded_tasks, *changed], owners),
        *(claims.orphans(store, recorded_tasks, {task.id for task in workflow}) if workflow else ()),
        *claims.duplicates(store, recorded_tasks),
    ]
    return AuditFindings(
        level=str(level),
        checked=sum(bool(history.unretired or history.newer) for history, _, _ in recorded_tasks),
        findings=tuple(sorted(findings, key=lambda finding: natural(finding.task or ""))),
        retired=_retire(store, judged) if repair else (),
        unverified=sum(exam.unverified for exam in exams),
        pending=tuple(sorted(busy | {task for task, exam in judged.items() if exam.pending}, key=natural)),
        debris=_count_debris(recorded_tasks, sizes),
        unread=len(sealed),
        unasked_inputs=unasked,
    )


def _owners(
    store: Store, workflow: Workflow | None, recorded_tasks: Sequence[TaskRecords], sizes: Mapping[str, int]
) -> dict[str, str | None]:
    if workflow is None:
        return dict.fromkeys(claims.lookalikes(sizes, claims.recorded_paths(recorded_tasks)))
    return {
        path: history.task
        for listings in list_series(store, workflow, workflow.series)
        for history, _, seen in listings
        if not history.excluded
        for path in seen
    }


def _examine(
    store: Store,
    recorded_tasks: Sequence[TaskRecords],
    sizes: Mapping[str, int],
    level: Level,
    progress: Progress,
) -> list[Examination]:
    def one(stored: TaskRecords) -> Examination:
        return examine(store, stored, sizes, level)

    exams = tracked(store, one, recorded_tasks, lambda done, total: progress(total + done, 2 * total))
    lost = [index for index, exam in enumerate(exams) if any(p.kind == "lost" for p in exam.problems)]
    if lost:  # a file may show late, and retiring its record would cost the computation
        store.clock.sleep(sum(SECOND_LOOKS))
        for index, exam in zip(lost, store.map(lambda index: one(recorded_tasks[index]), lost), strict=True):
            # Another file that is absent only now was renamed meanwhile, by a commit in progress.
            moving = any(p.kind == "lost" and p not in exams[index].problems for p in exam.problems)
            exams[index] = Examination(pending=True) if moving else exam
    return exams


def _retire(store: Store, judged: Mapping[str, Examination]) -> tuple[str, ...]:
    def retire(task: str) -> None:
        kinds = ", ".join(Counter(problem.kind for problem in judged[task].problems))
        for name, torn in judged[task].condemned:
            mark(store, task, TORN if torn else RETIRED, name.token, f"audit: {kinds}", BY_AUDIT)

    tasks = tuple(task for task, exam in judged.items() if exam.condemned)
    store.map(retire, tasks)
    return tasks


def _count_debris(recorded_tasks: Sequence[TaskRecords], sizes: Mapping[str, int]) -> int:
    needed = {file.upload for stored in recorded_tasks for record in stored.live for file in record.files}
    return sum(names.debris(path) is not None for path in sizes.keys() - needed)
