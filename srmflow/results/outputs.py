"""The outputs of finished tasks, and where they really lie."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any, NamedTuple

from srmflow.manifest.done import location
from srmflow.manifest.history import History, is_among, read_record
from srmflow.manifest.record import BadRecord, File, Record
from srmflow.planning.access import Progress, silent
from srmflow.planning.selection import select
from srmflow.storage.store import Store
from srmflow.tasks.partial import Partial, find_partial
from srmflow.tasks.series import Task
from srmflow.tasks.spec import Output
from srmflow.tasks.survey import Survey
from srmflow.tasks.surveying import survey
from srmflow.tasks.workflow import Workflow
from srmflow.worker.outputs import local_name

_AT_ONCE = 500
"""Records in memory."""


@dataclass(frozen=True)
class FinishedOutput:
    """One file of a task that is done."""

    task: str
    name: str
    """In the job's folder."""
    path: str
    """Below the storage, as the campaign declares it."""
    url: str
    """Where to read it. On storage that allows no rename, this is not at `path`."""
    size: int
    checksum: str
    """Adler-32, as eight hex digits."""
    seed: int | None
    """None for an adopted event, and for a step that has none."""
    values: Mapping[str, str]
    """The task's matrix values, those of its sample, and its row of `events.table`."""
    metrics: Mapping[str, float] = field(default_factory=dict)
    inputs: tuple[Mapping[str, Any], ...] = ()
    """The `name`, `url`, `size` and `checksum` of each file that the task read, as far as they are known."""
    executable: bool = False
    crc32: str | None = field(default=None, compare=False)
    """None for a file that was adopted, or recorded in format 1."""
    stale: bool = False
    """Older code or older inputs made it."""
    partial: str = ""
    """Such as `3 of 4 events`, if it was made from only some."""


class FinishedTask(NamedTuple):
    task: Task
    record: Record
    outputs: list[FinishedOutput]
    folders: list[str]
    """The paths of the empty folders in its outputs."""


@dataclass(frozen=True)
class Finished:
    """Some tasks of a campaign, as one survey found them."""

    store: Store
    state: Survey
    done: Sequence[Task]
    unfinished: Sequence[str]
    names: Sequence[str]
    """Globs, of which an output's name or path must match one. Without any, all outputs count."""
    orphaned: Sequence[str] = ()
    """Those of `done` that are whole, but would run again because files that they were made from are lost."""
    partial: Mapping[str, Partial] = field(default_factory=dict)
    """Those of `done` that were made from only some of their parents."""
    excluded: Sequence[str] = ()

    @cached_property
    def stale(self) -> dict[str, None]:
        """The stale tasks among `done`, in task order."""
        stale = set(self.state.stale)
        return dict.fromkeys(task.id for task in self.done if task.id in stale)

    @cached_property
    def left_out(self) -> list[Counter[str]]:
        """Counts of the unfinished tasks, and of the excluded ones, by what their ids begin with."""
        return [Counter(task.rpartition("/")[0] for task in ids) for ids in (self.unfinished, self.excluded)]

    @property
    def dropped(self) -> list[Task]:
        """Those of `done` that have dropped some outputs."""
        return [task for task in self.done if task.id in self.state.files.dropped]

    def has_dropped_all(self, task: Task) -> bool:
        """Whether one of `dropped` has outputs of these names, and has dropped them all."""
        paths = [one.to for one in self._declared(task) if self._wanted(one.name, one.to)]
        return bool(paths) and all(is_among(path, self.state.files.dropped[task.id]) for path in paths)

    def results(self, progress: Progress = silent) -> Iterator[FinishedTask]:
        """Each done task with its record and its outputs, in task order."""
        for start in range(0, len(self.done), _AT_ONCE):
            progress(start, len(self.done))
            yield from self.store.map(self._result, self.done[start : start + _AT_ONCE])

    def outputs(self) -> Iterator[FinishedOutput]:
        return (output for result in self.results() for output in result.outputs)

    def locations(self) -> list[str]:
        """Where the outputs lie below the storage. Reads a record only if the campaign cannot tell."""
        return [path for some in self.store.map(self._locations, self.done) for path in some]

    def _locations(self, task: Task) -> list[str]:
        declared = self._declared(task)
        plain = task.id not in self.state.files.in_place and task.id not in self.state.files.dropped
        if not plain or any(output.is_tree or output.optional for output in declared):
            return [self._location(task, file) for file in self._files(task, self._record(task))]
        return [output.to for output in declared if self._wanted(output.name, output.to)]

    def _result(self, task: Task) -> FinishedTask:
        record, values = self._record(task), self.state.workflow.values(task)
        inputs = _inputs(task, record)
        outputs = [
            FinishedOutput(
                task=task.id,
                name=file.name,
                path=file.path,
                url=self.store.url(self._location(task, file)),
                size=file.size,
                checksum=file.adler32,
                seed=record.seed,
                values=values,
                metrics=record.metrics,
                inputs=inputs,
                executable=bool((file.mode or 0) & 0o100),
                crc32=file.crc32,
                stale=task.id in self.stale,
                partial=str(self.partial.get(task.id, "")),
            )
            for file in self._files(task, record)
        ]
        trees = self._declared(task) if record.folders else []
        folders = [
            path
            for tree in trees
            for name in record.folders
            if tree.name.endswith("/") and name.startswith(tree.name)
            if self._wanted(name, path := tree.to + name.removeprefix(tree.name))
            if not is_among(path, self.state.files.dropped.get(task.id, ()))
        ]
        return FinishedTask(task, record, outputs, folders)

    def _record(self, task: Task) -> Record:
        try:
            return read_record(self.store, History(task.id), self.state.done[task.id])
        except BadRecord as error:
            raise BadRecord(error.message, error.remedy or "Run `srmflow audit --repair`.") from error

    def _declared(self, task: Task) -> list[Output]:
        fields = self.state.workflow.fields(task)
        return [output.filled(fields) for output in task.series.outputs]

    def _files(self, task: Task, record: Record) -> Iterable[File]:
        """The record's files that the campaign declares today, in its order and by its names."""
        dropped = self.state.files.dropped.get(task.id, ())
        return {
            file.path: file._replace(name=name)
            for output in self._declared(task)
            for file in record.files
            if not is_among(file.path, dropped)
            if (name := local_name(output, file.path)) and self._wanted(name, file.path)
        }.values()

    def _location(self, task: Task, file: File) -> str:
        return location(self.store, file, in_place=task.id in self.state.files.in_place)

    def _wanted(self, *spellings: str) -> bool:
        return not self.names or any(fnmatchcase(text, glob) for text in spellings for glob in self.names)


def _inputs(task: Task, record: Record) -> tuple[dict[str, Any], ...]:
    """The files that a task read. Of a listed one that was read in place, the record has only the address."""
    staged = record.about.get("inputs", [])
    listed = [] if task.group.stage else record.about.get("members", [])
    return tuple(
        {"name": one.get("name"), "url": one["url"], "size": one.get("size"), "checksum": one.get("adler32")}
        for one in (*staged, *({"url": one["file"]} for one in listed if one.keys() == {"file"}))
    )


def finished(
    store: Store, workflow: Workflow, tasks: Iterable[str] | None = None, names: Sequence[str] = ()
) -> Finished:
    """Survey the `tasks`, which are ids, steps, globs or ranges. A step's batches are left out."""
    chosen = [
        task
        for task in (workflow if tasks is None else select(workflow.series, tasks))
        if not task.series.level
    ]
    state = survey(store, workflow)
    partial = find_partial(state)
    intact: set[str] = set()
    if state.files.lost:
        made = survey(store, workflow, as_made=True)
        intact = _add_intact(state, made)
        partial.update((task, gap) for task, gap in find_partial(made).items() if task in intact)
    done = [task for task in chosen if task.id in state.done]
    return Finished(
        store,
        state,
        done,
        unfinished=[task.id for task in chosen if task.id in state.unfinished],
        names=names,
        orphaned=[task.id for task in done if task.id in intact],
        partial={task.id: partial[task.id] for task in done if task.id in partial},
        excluded=[task.id for task in chosen if task.id in state.excluded],
    )


def _add_intact(state: Survey, made: Survey) -> set[str]:
    """Count as done what lacks nothing but the files of its ancestors."""
    intact = {task for task in state.unfinished if task in made.done and task not in made.files.lost}
    for task in intact:
        state.done.names[task] = made.done.names[task]
        del state.unfinished[task]
    state.stale += [task for task in made.stale if task in intact]
    state.files.in_place |= made.files.in_place
    state.files.dropped |= made.files.dropped
    return intact
