"""The outputs and metrics of a step's parents, as their records give them."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from srmflow.manifest.done import location
from srmflow.manifest.history import History, read_record
from srmflow.manifest.record import Record
from srmflow.storage.store import Store
from srmflow.tasks.series import Task
from srmflow.tasks.spec import Output
from srmflow.tasks.survey import Survey
from srmflow.tasks.workflow import Workflow
from srmflow.worker import metrics
from srmflow.worker.outputs import local_name
from srmflow.worker.stage_in import Download

FOLDER = "srmflow-inputs"


class Inheritance(NamedTuple):
    """What a task gets of one parent, or of all. A batch stands for its own parents."""

    copies: list[Download]
    folders: list[str]
    """The empty folders of folder outputs."""
    used: list[str]
    metrics: dict[str, metrics.Metrics]
    """By direct parent."""
    weights: dict[str, int]
    """How many tasks each direct parent stands for."""
    sums: metrics.Sums
    means: metrics.Means
    """Both hold every metric, so that a change of `mean` needs no batch to run again."""


def inherit(store: Store, survey: Survey, task: Task, parents: Sequence[Task]) -> Inheritance:
    """What a task gets of these parents, in task order."""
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
        means = {parent.series.prefix: metrics.means([record.metrics], record.metrics) if own else None}
        if parent.series.level:
            used, sums = list(record.about["used"]), record.about.get("sums", {})
            means = {one: metrics.recorded_means(some) for one, some in record.about.get("means", {}).items()}
        series = {*used, *(one.rpartition("/")[0] for one in used)}
        return Inheritance(
            copies,
            folders,
            used,
            metrics=own,
            weights={parent.id: len(used)},
            sums={one: sums.get(one) for one in reporting if one in series},
            means={one: means.get(one) for one in reporting if one in series},
        )

    found = store.map(of_parent, parents)
    return Inheritance(
        copies=[copy for one in found for copy in one.copies],
        folders=[folder for one in found for folder in one.folders],
        used=[task for one in found for task in one.used],
        metrics={parent: numbers for one in found for parent, numbers in one.metrics.items()},
        weights={parent: weight for one in found for parent, weight in one.weights.items()},
        sums=metrics.joined((one.sums for one in found), metrics.total),
        means=metrics.joined((one.means for one in found), metrics.pooled),
    )


def metrics_file(workflow: Workflow, task: Task, inherited: Inheritance) -> dict[str, Any]:
    """What a step reads in `$SRMFLOW_METRICS`. Each metric is among the sums or among the means."""
    averaged = {series.prefix: series.group.mean for series in workflow.counted(task.series)}
    reported = {name for found in inherited.sums.values() for name in found or ()}
    metrics.refuse_misspelt("mean", [name for names in averaged.values() for name in names], reported)
    sums = {
        series: found and metrics.total([found], without=averaged[series])
        for series, found in inherited.sums.items()
    }
    means = {
        series: None
        if found is None
        else {key: found[key]._asdict() for key in averaged[series] if key in found}
        for series, found in inherited.means.items()
        if averaged[series]
    }
    return {"sums": sums, "means": means, "tasks": inherited.metrics}


def merged_metrics(batches: Inheritance, averaged: Collection[str]) -> metrics.Metrics:
    """What a merge reports if it writes nothing. In a mean, a batch weighs as much as its parents."""
    weighted = [
        {key: metrics.Mean(part[key], None, None, batches.weights[batch]) for key in averaged if key in part}
        for batch, part in batches.metrics.items()
        if batches.weights[batch]
    ]
    sums = metrics.total(list(batches.metrics.values()), without=averaged)
    return sums | {key: one.mean for key, one in metrics.pooled(weighted).items()}


def _copies(
    store: Store, survey: Survey, parent: Task, record: Record, wanted: Sequence[Output]
) -> list[Download]:
    """The downloads of a parent's wanted outputs. They go by path, since a name may have changed."""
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
