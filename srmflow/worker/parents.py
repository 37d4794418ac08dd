"""The outputs and metrics of a step's parents, as their records give them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from srmflow.manifest.done import location
from srmflow.manifest.history import History, read_record
from srmflow.manifest.record import Record
from srmflow.storage.store import Store
from srmflow.tasks.series import Task
from srmflow.tasks.spec import Output
from srmflow.tasks.survey import Survey
from srmflow.worker import metrics
from srmflow.worker.outputs import local_name
from srmflow.worker.stage_in import Download

FOLDER = "srmflow-inputs"


class Inheritance(NamedTuple):
    """What a task gets of one parent, or of all. A batch stands for its own parents."""

    copies: list[Download]
    folders: list[str]
    """The empty ones."""
    used: list[str]
    metrics: dict[str, metrics.Metrics]
    """By direct parent."""
    sums: metrics.Sums


def inherit(store: Store, survey: Survey, task: Task, parents: Sequence[Task]) -> Inheritance:
    """In task order."""
    reporting = [one.prefix for one in survey.workflow.counted(task.series) if one.group.metrics]

    def of_parent(parent: Task) -> Inheritance:
        record = read_record(store, History(parent.id), survey.done[parent.id])
        wanted = survey.workflow.used(task, parent)
        copies = _copies(store, survey, parent, record, wanted)
        folders = [
            f"{FOLDER}/{parent.id}/{name}"
            for name in record.folders
            if any(output.name.endswith("/") and name.startswith(output.name) for output in wanted)
        ]
        own = {parent.id: record.metrics} if record.about.get("metrics") else {}
        used, sums = [parent.id], {parent.series.prefix: own.get(parent.id)}
        if parent.series.level:
            used, sums = list(record.about["used"]), record.about.get("sums", {})
        series = {*used, *(one.rpartition("/")[0] for one in used)}
        return Inheritance(
            copies, folders, used, own, {one: sums.get(one) for one in reporting if one in series}
        )

    found = store.map(of_parent, parents)
    return Inheritance(
        [copy for one in found for copy in one.copies],
        [folder for one in found for folder in one.folders],
        [task for one in found for task in one.used],
        {parent: numbers for one in found for parent, numbers in one.metrics.items()},
        metrics.joined(one.sums for one in found),
    )


def _copies(
    store: Store, survey: Survey, parent: Task, record: Record, wanted: Sequence[Output]
) -> list[Download]:
    """Files are told by their paths, since an output's name may have changed since the record."""
    files = {
        name: file for output in wanted for file in record.files if (name := local_name(output, file.path))
    }
    return [
        Download(
            f"{FOLDER}/{parent.id}/{name}",
            location(store, file, in_place=parent.id in survey.files.in_place),
            file.size,
            file.adler32,
            file.mode,
        )
        for name, file in files.items()
    ]
