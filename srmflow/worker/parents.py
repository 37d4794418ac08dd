"""The outputs of a step's parents, as their records give them."""

from __future__ import annotations

from collections.abc import Sequence

from srmflow.manifest.done import location
from srmflow.manifest.history import History, read_record
from srmflow.manifest.record import Record
from srmflow.storage.store import Store
from srmflow.tasks.series import Task
from srmflow.tasks.spec import Output
from srmflow.tasks.survey import Survey
from srmflow.worker.outputs import local_name
from srmflow.worker.stage_in import Copy

FOLDER = "srmflow-inputs"


def parent_files(
    store: Store, survey: Survey, task: Task, parents: Sequence[Task]
) -> tuple[list[Copy], list[str]]:
    """The files to use, in task order, and the tasks that they stand for: a batch stands for its parents."""

    def of_parent(parent: Task) -> tuple[list[Copy], list[str]]:
        record = read_record(store, History(parent.id), survey.done[parent.id])
        copies = _copies(store, survey, parent, record, survey.workflow.used(task, parent))
        return copies, list(record.about["used"]) if parent.series.level else [parent.id]

    found = store.map(of_parent, parents)
    return [copy for copies, _ in found for copy in copies], [task for _, used in found for task in used]


def _copies(
    store: Store, survey: Survey, parent: Task, record: Record, wanted: Sequence[Output]
) -> list[Copy]:
    """Files are told by their paths, since an output's name may have changed since the record."""
    files = {
        name: file for output in wanted for file in record.files if (name := local_name(output, file.path))
    }
    return [
        Copy(
            f"{FOLDER}/{parent.id}/{name}",
            location(store, file, in_place=parent.id in survey.in_place),
            file.size,
            file.adler32,
        )
        for name, file in files.items()
    ]
