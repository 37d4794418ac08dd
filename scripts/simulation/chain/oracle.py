"""Knows what each execution read and wrote, and holds every deletion and every claim against that."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from simulation.disk import ROOT, Disk, url_of
from simulation.oracle import Judge
from simulation.scheduler import Process
from simulation.site import MANIFEST
from simulation.stage import Stage
from simulation.stores import InstantStore, SimulatedClock, store_on
from srmflow.manifest import names
from srmflow.manifest.done import Expectation, State, location, verdict_of
from srmflow.manifest.history import History, list_history, read_record
from srmflow.manifest.names import RecordName
from srmflow.tasks.surveying import survey
from srmflow.tasks.workflow import Workflow


class Execution(NamedTuple):
    task: str
    read: Mapping[str, bytes]
    wrote: Mapping[str, bytes]
    """Both by final path."""


class Outcome(NamedTuple):
    """Of a task that the done rule calls done, whatever its parents are by now."""

    name: RecordName
    execution: Execution
    places: Mapping[str, str]
    """The URL for each final path."""
    dropped: frozenset[str]
    """The paths that a marker names."""


class Moment(NamedTuple):
    done: Mapping[str, Outcome]
    files: dict[str, bytes]


class Graph:
    """The tasks of a workflow, by id."""

    def __init__(self, workflow: Workflow) -> None:
        self.workflow = workflow
        self.targets = {task.id: workflow.targets(task) for task in workflow}
        self.owners = {one.path: task for task, some in self.targets.items() for one in some}
        self.needs = {
            task.id: [
                out.to for some in workflow.parents(task) for one in some for out in workflow.used(task, one)
            ]
            for task in workflow
        }
        self.raw = [path for path in self.owners if path.endswith(".raw")]

    def lineage(self, task: str) -> set[str]:
        return {task}.union(*(self.lineage(self.owners[path]) for path in self.needs[task]))

    def task_at(self, url: str) -> str:
        """Whose entry or file this is."""
        path = url.removeprefix(f"{ROOT}/")
        if url.startswith(MANIFEST):
            return f"{path.split('/')[1]}/0"
        return self.owners[debris.final if (debris := names.debris(path)) else path]


class Oracle(Judge):
    def __init__(self, stage: Stage, graph: Graph, executions: Collection[Execution]) -> None:
        self._stage = stage
        self._graph = graph
        self.executions = list(executions)
        self.moments = [Moment({}, {})]
        self.began: dict[Process, int] = {}
        """When each process started its present command or job."""

    def start(self) -> None:
        for task in self._graph.targets:
            self._observe(task)
        del self.moments[:-1]

    def begin(self) -> None:
        self.began[self._stage.scheduler.current] = len(self.moments) - 1

    @property
    def _since(self) -> list[Moment]:
        return self.moments[self.began.get(self._stage.scheduler.current, 0) :]

    def changed(self, operation: str, url: str, destroyed: bytes | None) -> None:
        if "/_probe-" in url:
            return
        process, task = self._stage.scheduler.current, self._graph.task_at(url)
        if operation == "write" and not url.startswith(MANIFEST):
            self.require(names.MARK in url, 3, f"{process.name} wrote to {url}")
            return
        before, after = self.moments[-1].done.get(task), self._observe(task)
        spoiled = before is not None and after is None and not self._stage.disk.hidden
        if operation == "rename":
            self.require(destroyed is None, 3, f"{process.name} renamed a file onto {url}")
        elif operation == "remove" and url not in process.created:
            is_upload = process.role == "clean" and f"{names.MARK}upload-" in url
            is_raw = process.role not in ("clean", "plan", "repair") and ".raw" in url
            self.require(is_upload or is_raw, 3, f"{process.name} deleted {url}")
            if before and spoiled and is_raw:  # a deletion that stalls may hit a result that it never saw
                seen = process.listed.get(url_of(names.locate(task)[0]), ())
                self.require(str(before.name) not in seen, 3, f"{process.name} left {task} damaged")
        elif operation == "write" and "~dropped~" in url and process in self.began:
            self._check_spent(task)
        harmless = process.role in ("repair", "plan") and operation != "show"
        self.require(not (spoiled and harmless), 4, f"{process.name} spoiled a good result at {url}")

    def _check_spent(self, task: str) -> None:
        """A dropper takes time, so each reader must have been done at some moment while it looked."""
        graph, name = self._graph, self._stage.scheduler.current.name
        for reader, paths in graph.needs.items():
            if any(path in graph.raw and graph.owners[path] == task for path in paths):
                self.require(self._was_there(reader), 3, f"{name} dropped what {reader} still needs")

    def _observe(self, task: str) -> Outcome | None:
        reader, files = self._stage.reader, self._stage.disk.files
        history = list_history(reader, task)
        state, name, *_ = verdict_of(reader, history, Expectation(self._graph.targets[task]))
        done = {other: one for other, one in self.moments[-1].done.items() if other != task}
        if state is State.DONE and name:
            done[task] = self._outcome(history, name)
        hidden = self._stage.disk.hidden
        shown = {url: data for url, data in files.items() if url not in hidden} if hidden else dict(files)
        self.moments.append(Moment(done, shown))
        return done.get(task)

    def _outcome(self, history: History, name: RecordName) -> Outcome:
        """For a record that is said to be done, so each of its files must be there or marked."""
        reader, files = self._stage.reader, self._stage.disk.files
        record, in_place = read_record(reader, history, name), name.token in history.in_place
        execution = self.executions[record.about["attempt"]]
        places = {one.path: url_of(location(reader, one, in_place=in_place)) for one in record.files}
        dropped = _marked(files, execution, name.token)
        for path, data in execution.wrote.items():
            if path not in dropped and (found := files.get(places[path])) != data:
                self.require(False, 1, f"{history.task} is done with {data!r}, but there is {found!r}")
        return Outcome(name, execution, places, dropped)

    def _was_there(self, task: str) -> bool:
        """Each file of one execution was on the storage, or dropped, while this process looked."""
        if any(task in moment.done for moment in self._since):
            return True
        held = {data for one in self._since for url, data in one.files.items() if "-aside-" not in url}
        markers = [url for url in self.moments[-1].files if "~dropped~" in url]
        recorded = any(url.startswith(url_of(names.locate(task)[0])) for url in self.moments[-1].files)
        return recorded and any(
            all(data in held or path in _marked(markers, one) for path, data in one.wrote.items())
            for one in self.executions
            if one.task == task
        )

    def is_steady(self, task: str) -> bool:
        """Done for its present parents, by the same records, for as long as this process looked."""
        moments = self._since
        for one in self._graph.lineage(task):
            if (
                len(found := {m.done[one].name if one in m.done else None for m in moments}) > 1
                or None in found
            ):
                return False
        frozen = store_on(Disk(moments[0].files), SimulatedClock(self._stage.scheduler), InstantStore)
        return task in survey(frozen, self._graph.workflow).done

    def had_its_inputs(self, task: str) -> bool:
        """Its parents were steady, and nothing that it reads was dropped."""
        needs, owners, done = self._graph.needs[task], self._graph.owners, self.moments[-1].done
        return all(self.is_steady(owners[path]) and path not in done[owners[path]].dropped for path in needs)

    def claims_done(self, task: str) -> None:
        self.require(self._was_there(task), 1, f"{self._stage.scheduler.current.name} called {task} done")

    def claims_unfinished(self, task: str) -> None:
        name = self._stage.scheduler.current.name
        self.require(not self.is_steady(task), 2, f"{name} called {task} unfinished")

    def computes(self, execution: Execution, *, remaking: bool) -> None:
        task, name = execution.task, self._stage.scheduler.current.name
        for parent in {self._graph.owners[path] for path in execution.read}:
            got = {path: data for path, data in execution.read.items() if self._graph.owners[path] == parent}
            whole = any(got.items() <= one.wrote.items() for one in self.executions)
            self.require(whole, 1, f"{name} read {got}, which no one execution wrote")
        wanted = not self.is_steady(task) or (remaking and self.moments[-1].done[task].dropped)
        self.require(wanted, 4, f"{name} computed {task}, which was there")

    def check_finished(self, records: Mapping[str, RecordName]) -> None:
        """By the `records` that a plan goes by, all fits together, and nothing is left that is spent."""
        done = {
            task: self._outcome(list_history(self._stage.reader, task), records[task]) for task in records
        }
        made = {path: data for one in done.values() for path, data in one.execution.wrote.items()}
        for task, one in done.items():
            self.require(one.execution.read.items() <= made.items(), 1, f"{task} is done from other inputs")
        for path in self._graph.raw:
            left = {url_of(path), done[self._graph.owners[path]].places[path]} & self._stage.disk.files.keys()
            self.require(not left, 4, f"{path} is spent, and still there")


def _marked(urls: Collection[str], execution: Execution, token: str = "") -> frozenset[str]:
    markers = [url for url in urls if f"~dropped~{token}" in url]
    return frozenset(path for path in execution.wrote for url in markers if names.key(path) in url)
