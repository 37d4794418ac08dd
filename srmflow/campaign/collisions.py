"""Makes sure that each output path belongs to one task, spares its inputs, and stays below the root."""

import re
from collections import Counter
from collections.abc import Iterable

from srmflow.campaign.key_errors import at
from srmflow.errors import UsageError
from srmflow.storage import urls
from srmflow.tasks.paths import check_final_path, source_path
from srmflow.tasks.samples import SAMPLE
from srmflow.tasks.series import Series, Task
from srmflow.tasks.spec import Output
from srmflow.tasks.workflow import Workflow, placeholders


def check_paths(workflow: Workflow) -> None:
    """Refuse output paths that clash with each other or with inputs. Only a clash is traced to its tasks."""
    _check_ids(workflow)
    _check_inputs(workflow)
    read = _sources(workflow)
    taken: set[str] = set()
    folders: set[str] = set()
    for series, output, paths in _columns(workflow):
        # Numbers cannot spoil a path, so one sample will do unless a table's text fills it in.
        for path in paths if series.source == "table" else paths[-1:]:
            with at(_key(series, output)):
                _check_one(path, grid=not urls.is_local(workflow.spec.storage))
        before = len(taken)
        taken.update(paths)
        if len(taken) != before + len(paths):
            raise _clash(workflow)
        folders |= (above := _folders(paths))
        if both := _overlap(paths, above, read[series.group.family]):
            raise UsageError(
                f"{_key(series, output)}: {min(both)} is an input of this or an earlier task, or holds one",
                "Store the outputs apart from the inputs.",
            )
        if output.temp and (both := _overlap(paths, above, set().union(*read.values()))):
            raise UsageError(
                f"{_key(series, output)}: it is `temp`, but a task reads {min(both)} through `inputs`",
                f'Give that task `after = ["{series.group.name}"]` in place of the input.',
            )
    if inside := folders & taken:
        raise _clash(workflow, min(inside))


def read_among(workflow: Workflow, tasks: Iterable[Task], paths: Iterable[str]) -> set[str]:
    """Where the `inputs` of some tasks meet these outputs."""
    sources = (source for task in tasks for item in workflow.inputs(task) for source in item.sources)
    tidy = [path.rstrip("/") for path in paths]
    return _overlap(tidy, _folders(tidy), _below_root(workflow, sources))


def _below_root(workflow: Workflow, sources: Iterable[str]) -> set[str]:
    root = f"{workflow.spec.storage}/"
    paths = (path.removeprefix(root).removeprefix("./").rstrip("/") for path in sources)
    return {path for path in paths if not urls.is_absolute(path)}


def _folders(paths: Iterable[str]) -> set[str]:
    """All that lie above some paths."""
    nearest = set(re.findall(r"^(.+)/", "\n".join(paths), re.MULTILINE))
    return nearest | _folders(nearest) if nearest else nearest


def _overlap(paths: list[str], above: set[str], sources: set[str]) -> set[str]:
    return (sources & above) | (sources | _folders(sources)).intersection(paths) if sources else set()


def _sources(workflow: Workflow) -> dict[str, set[str]]:
    """For each group, the paths below the storage root that it and its ancestors read."""
    spec = workflow.spec
    given: dict[str, set[str]] = {}
    for sample in spec.samples:
        given.setdefault(sample.group, set()).update(
            one["file"] for one in sample.members if sample.source == "files"
        )
    for series in (series for series in workflow.series if not series.level):
        for template in (source for item in series.group.inputs for source in item.sources):
            some = series.only(series.numbers[:1]) if placeholders(template) <= set(series.fields) else series
            given.setdefault(series.group.family, set()).update(workflow.render(some, template))
    read: dict[str, set[str]] = {}
    for group in {group.family: group for group in spec.groups}.values():
        own = _below_root(workflow, given.get(group.family, ()))
        read[group.family] = own.union(*(read[parent.family] for parent in spec.parents_of(group)))
    return read


def _columns(workflow: Workflow) -> list[tuple[Series, Output, list[str]]]:
    """Each output with its path in each task of its series. Patterns that share a folder count once."""
    return [
        (series, output, workflow.render(series, to.rstrip("/")))
        for series in workflow.series
        if not series.level
        for to, output in {output.to: output for output in series.outputs}.items()
    ]


def _check_one(path: str, *, grid: bool) -> None:
    if urls.relative_path(path, grid=grid) != path or re.search(r" (/|$)", path):
        raise UsageError(
            f"the path {path!r} has an empty part, or one that ends in a space", "Correct the value."
        )
    check_final_path(path)


def _check_ids(workflow: Workflow) -> None:
    """Refuse two series with the same ids, which samples with different matrix keys may spell."""
    for prefix, count in Counter(series.prefix for series in workflow.series).most_common(1):
        if count > 1:
            raise UsageError(f"samples: two would have tasks named {prefix}", "Rename a sample or a value.")


def _check_inputs(workflow: Workflow) -> None:
    """Check the names and sources that text from a table or from `values` fills in."""
    for whole in (series for series in workflow.series if not series.level):
        series = whole if whole.source == "table" else whole.only(whole.numbers[:1])
        names = [item.name for item in series.group.inputs] + [output.name for output in series.outputs]
        with at(series.group.name):
            for template in filter(None, (*names, series.group.stdout, series.group.stderr)):
                for name in set(workflow.render(series, template)):
                    urls.relative_path(name)
            for template in (source for item in series.group.inputs for source in item.sources):
                for source in set(workflow.render(series, template)):
                    source_path(source)


def _key(series: Series, output: Output) -> str:
    return f'{series.group.table}.outputs."{output.name}"'


def _clash(workflow: Workflow, folder: str = "") -> UsageError:
    owners: dict[str, str] = {}
    for series, output, paths in _columns(workflow):
        for task, path in zip(series.ids(), paths, strict=True):
            if path == folder:
                return UsageError(
                    f"{_key(series, output)}: {task} owns {path}, and other outputs lie inside it",
                    "Give each output a path outside the others.",
                )
            if path in owners:
                return UsageError(
                    f"{_key(series, output)}: {owners[path]} and {task} would both write {path}",
                    _how_to_part(series, workflow.task(owners[path]).series),
                )
            owners[path] = task
    raise AssertionError("no clash")


def _how_to_part(series: Series, other: Series) -> str:
    if series.group.is_events and other.group.is_events and SAMPLE in series.values.keys() - other.values:
        return f"Give [samples.{series.values[SAMPLE]}] `outputs` of its own."
    apart = [*series.values, "event"] if series.group.per_event else series.values
    fields = " and ".join(f"{{{name}}}" for name in apart)
    return f"Put {fields} in the path, with text between them." if fields else "Change one path."
