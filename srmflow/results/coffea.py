"""Finished outputs as a coffea fileset: a dataset for each sample and window."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from typing import Any
from urllib.parse import unquote

from srmflow.campaign.screening import screened_values
from srmflow.errors import UsageError
from srmflow.planning.access import Progress, silent
from srmflow.results.outputs import Finished, FinishedTask
from srmflow.storage import urls
from srmflow.tasks.partial import Partial
from srmflow.tasks.samples import EVENTS
from srmflow.tasks.series import Task
from srmflow.tasks.workflow import Workflow
from srmflow.worker import metrics

TREE = "Events"
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,17})(\.\d+)?([eE](\+?\d{1,2}|-\d{1,3}))?", re.ASCII)
_RESERVED = {"dataset", "filename", "treename", "metadata", "entrystart", "entrystop"}
_RESERVED |= {"fileuuid", "numentries", "uuid", "clusters", "preload"}
"""coffea refuses these in a dataset's metadata."""
_HOW_TO_OPEN = {
    "davs": (
        "the addresses start with https://, since uproot does not know davs://. It sends no grid credential "
        "by itself: if the storage wants one, name its root:// door with --via URL"
    ),
    "s3": "the addresses name only the bucket. uproot needs s3fs, and the server in AWS_ENDPOINT_URL",
}


def fileset(
    found: Finished, door: str, tree: str | None = None, progress: Progress = silent
) -> tuple[dict[str, Any], list[str]]:
    """The fileset, and notes. The metrics are over just the tasks whose files are listed."""
    by_dataset: dict[str, list[FinishedTask]] = {}
    campaign = found.state.workflow.spec.name
    for result in found.results(progress):
        by_dataset.setdefault("/".join(result.task.series.values.values()) or campaign, []).append(result)
    datasets, notes = {}, []
    for name, tasks in by_dataset.items():
        steps = {one.task.group.name for one in tasks if one.outputs}
        if not steps:
            continue
        tasks = [one for one in tasks if one.task.group.name in steps]
        if len(steps) > 1 or any(map(_has_two_outputs, tasks)):
            raise UsageError(
                f"the dataset {name} would mix different outputs, and count its events twice",
                "Name one step, and pick one output with --name.",
            )
        done, tasks = len(tasks), _not_passed_over(found.state.workflow, tasks)
        values = {key: _typed(value) for key, value in screened_values(tasks[0].task.series.fields).items()}
        if (sums := _metrics(found.state.workflow, tasks)) is None:
            notes.append(f"{name} has no metrics, since some of its tasks reported none")
        if clash := sorted((sums or {}).keys() & values.keys()):
            notes.append(f"in {name}, the metric {clash[0]} takes the place of the value of that name")
        own_tree = tree or values.get("treename") or TREE
        addresses = (output.url for one in tasks for output in one.outputs)
        datasets[name] = {
            "files": {_through(door, url, found.store.root): own_tree for url in addresses},
            "metadata": {key: one for key, one in (values | (sums or {})).items() if key not in _RESERVED}
            | _doubts(found, tasks, done),
        }
    if datasets and (advice := _HOW_TO_OPEN.get(urls.scheme_of(door))):
        notes.append(advice)
    return datasets, notes


def _not_passed_over(workflow: Workflow, tasks: list[FinishedTask]) -> list[FinishedTask]:
    """Without the tasks whose file was dropped, or not picked by name: their weights must not count.

    A task that wrote no such file stays, since a skim that keeps no event has still seen its share.
    """
    if all(one.outputs for one in tasks):
        return tasks

    def kinds(task: Task, paths: Iterable[str]) -> set[tuple[int, str]]:
        """For each file, the output that holds it and the ending of its name."""
        targets = list(enumerate(workflow.targets(task)))
        return {(at, posixpath.splitext(path)[1]) for path in paths for at, one in targets if one.holds(path)}

    listed = {kind for one in tasks for kind in kinds(one.task, (file.path for file in one.outputs))}
    return [one for one in tasks if one.outputs or listed.isdisjoint(kinds(one.task, one.record.sizes))]


def _through(door: str, url: str, root: str) -> str:
    """A file's address through `door`, as uproot takes it: WebDAV as HTTP, and S3 without its host."""
    path = url.removeprefix(root).lstrip("/")
    address = urls.join(re.sub("^dav", "http", door), path if urls.is_local(root) else unquote(path))
    return f"s3://{unquote(address.split('/', 3)[3])}" if urls.is_s3(address) else address


def _doubts(found: Finished, tasks: Sequence[FinishedTask], done: int) -> dict[str, object]:
    """The metadata that say if a dataset is partial or stale. A fileset travels without its warnings."""
    prefix, doubts = tasks[0].task.series.prefix, dict[str, object]()
    unfinished, excluded = (counts[prefix] for counts in found.left_out)
    if (total := done + unfinished + excluded) > len(tasks):
        doubts["srmflow_partial"] = str(Partial(prefix, len(tasks), total, excluded, EVENTS))
    elif gap := found.partial.get(tasks[0].task.id):
        doubts["srmflow_partial"] = str(gap)
    if stale := sum(one.task.id in found.stale for one in tasks):
        doubts["srmflow_stale"] = stale
    return doubts


def _has_two_outputs(result: FinishedTask) -> bool:
    declared = result.record.outputs
    return len({target.path for target in declared for one in result.outputs if target.holds(one.path)}) > 1


def _typed(value: str) -> Any:
    if found := _NUMBER.fullmatch(value):
        return float(value) if found[2] or found[3] else int(value)
    return value


def _metrics(workflow: Workflow, tasks: Sequence[FinishedTask]) -> dict[str, float | None] | None:
    """Sums, and means with their errors. A step that reports nothing itself stands for its parents."""
    series = tasks[0].task.series
    if series.group.metrics:
        averaged = set(series.group.mean)
        parts = [one.record.metrics if one.record.about.get("metrics") else None for one in tasks]
        means = [None if part is None else metrics.means([part], averaged) for part in parts]
    else:
        averaged = {name for parent in workflow.counted(series) for name in parent.group.mean}
        stored = [(one.record.about, name) for one in tasks for name in one.record.about.get("sums", {})]
        parts = [about["sums"][name] for about, name in stored]
        means = [metrics.recorded_means(about.get("means", {}).get(name)) for about, name in stored]
    if None in parts or (averaged and None in means):
        return None
    metrics.refuse_misspelt("mean", averaged, {name for part in parts for name in part or ()})
    figures: dict[str, float | None] = {**metrics.total([part for part in parts if part], averaged)}
    for name, one in metrics.pooled([some for some in means if some]).items():
        if name in averaged:
            figures |= {name: one.mean, f"{name}_spread": one.spread, f"{name}_error": one.error}
    return figures
