"""Follows a result back to its seeds, through the records of all that went into it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from srmflow.campaign.known_versions import KnownVersions
from srmflow.campaign.model import Campaign
from srmflow.campaign.screening import screened_line, screened_values
from srmflow.campaign.versions.version import Commit, git_commit
from srmflow.manifest.history import History, list_history, read_record
from srmflow.manifest.markers import exclusion_reason
from srmflow.manifest.record import UNKNOWN, BadRecord, Record
from srmflow.planning.access import opened, upstream_campaign
from srmflow.planning.selection import select
from srmflow.results.versions import AcceptedChange, accepted_changes
from srmflow.storage.store import Store
from srmflow.tasks.samples import RUCIO, Upstream
from srmflow.tasks.series import Series, Task, merged
from srmflow.tasks.survey import Survey
from srmflow.tasks.surveying import survey
from srmflow.worker.parents import FOLDER as FROM_PARENTS


class TracedFile(NamedTuple):
    name: str
    """In the job's folder. Empty for a file that was read where it lies."""
    url: str
    size: int | None
    adler32: str | None


class Script(NamedTuple):
    name: str
    sha256: str


class Exclusion(NamedTuple):
    task: str
    reason: str


class Parents(NamedTuple):
    """How many of a step's possible parents went into some of its tasks."""

    step: str
    used: int
    total: int
    excluded: tuple[Exclusion, ...]


@dataclass(frozen=True, kw_only=True)
class Stage:
    """The tasks of one step, or the events, that one version of the code made."""

    campaign: str
    storage: str
    step: str
    code: str
    tasks: tuple[str, ...]
    seeds: tuple[int | None, ...]
    """One for each task. Empty if none has a seed."""
    settings: Mapping[str, str] | None
    """The command, the variables and the rest of the environment. None if the version is not to be had."""
    scripts: tuple[Script, ...]
    git: Commit | None
    """Where the campaign's folder stood when this version first ran."""
    values: tuple[Mapping[str, str], ...]
    """The matrix values and table rows that its tasks had, each once."""
    inputs: tuple[TracedFile, ...]
    parents: tuple[Parents, ...]
    accepted: tuple[AcceptedChange, ...]
    stale: int
    adopted: int


@dataclass(frozen=True, kw_only=True)
class Lineage:
    tasks: tuple[str, ...]
    outputs: tuple[TracedFile, ...]
    stages: tuple[Stage, ...]
    """From the result back to the first events."""
    gaps: tuple[str, ...]
    """What could not be followed, in words."""
    git: Commit | None
    """Where the campaign's folder stands now."""
    missing: tuple[str, ...]
    """The named tasks that are not done, and so have no lineage."""


_Reads = list[Mapping[str, Any]]
"""The copies that some readers staged of one task's files. They tell which of its records was read."""


class _Made(NamedTuple):
    task: Task
    record: Record


def trace(campaign: Campaign, patterns: Sequence[str]) -> Lineage:
    with opened(campaign) as (store, workflow):
        state = survey(store, workflow)
        named = select(workflow.series, patterns)
        named = [task for task in named if task.id not in state.excluded] or named
        named = [task for task in named if not task.series.level] or named
        tracer = _Tracer(campaign, store, state, gaps=[])
        made = tracer.walk({task.id: [] for task in named if task.id in state.done})
        results = [made[task.id] for task in named if task.id in made]
        outputs = (
            TracedFile(name=one.name, url=store.url(one.path), size=one.size, adler32=one.adler32)
            for _, record in results
            for one in record.files
        )
        return Lineage(
            tasks=tuple(task.id for task, _ in results),
            outputs=tuple(outputs),
            stages=tuple(tracer.stages(made)),
            gaps=tuple(dict.fromkeys(tracer.gaps)),
            git=None if campaign.spec.described else git_commit(campaign.file.parent),
            missing=tuple(task.id for task in named if task.id not in state.done),
        )


class _Tracer:
    """Follows records within one campaign. It makes another tracer for each campaign that this one reads."""

    def __init__(self, campaign: Campaign, store: Store, state: Survey, gaps: list[str]) -> None:
        self._campaign, self._store, self._state = campaign, store, state
        self._versions = KnownVersions(campaign, store)
        self._stale = set(state.stale)
        self.gaps = gaps

    def walk(self, wanted: dict[str, _Reads]) -> dict[str, _Made]:
        """The records of the wanted tasks and of all their ancestors, children first."""
        made: dict[str, _Made] = {}
        for series in reversed(self._state.workflow.series):
            tasks = [task for task, name in zip(series, series.ids(), strict=True) if name in wanted]
            records = self._store.map(lambda task: self._record(task.id, wanted[task.id]), tasks)
            for task, record in zip(tasks, records, strict=True):
                if record:
                    made[task.id] = _Made(task, record)
                    self._want_parents(task, record, wanted)
                del wanted[task.id]
        if wanted:
            self.gaps.append(f"{len(wanted):,} tasks that were used have left the campaign, as {min(wanted)}")
        return made

    def _want_parents(self, task: Task, record: Record, wanted: dict[str, _Reads]) -> None:
        reads: dict[str, _Reads] = {parent: [] for parent in record.about.get("used", ())}
        batches = (series for series in self._state.workflow.parents(task) if series.level)
        reads |= {name: [] for series in batches for name in series.ids() if name in self._state.done}
        for copy in record.about.get("inputs", ()):
            parts = copy["name"].split("/")
            holders = ("/".join(parts[1:end]) for end in range(len(parts) - 1, 1, -1))
            if parts[0] == FROM_PARENTS and (parent := next((one for one in holders if one in reads), None)):
                reads[parent].append(copy)
        for parent, copies in reads.items():
            wanted.setdefault(parent, []).extend(copies)

    def _record(self, task: str, reads: _Reads) -> Record | None:
        """The record that has what was read of a task. It may have been replaced since."""
        contents = {(copy["size"], copy["adler32"]) for copy in reads}
        for record in self._records(task):
            if contents <= {(file.size, file.adler32) for file in record.files}:
                return record
        self.gaps.append(f"no one record of {task} in {self._campaign.spec.name} has all that was read of it")
        return next(self._records(task), None)

    def _records(self, task: str) -> Iterator[Record]:
        """The one that stands, and then the others from the newest on."""
        if name := self._state.done.get(task):
            yield read_record(self._store, History(task), name)
        history = list_history(self._store, task)
        for other in sorted(history.records, key=lambda one: -one.forerunners):
            try:
                yield read_record(self._store, history, other)
            except BadRecord:
                continue

    def stages(self, made: Mapping[str, _Made]) -> Iterator[Stage]:
        alike: dict[tuple[str, str], list[_Made]] = {}
        for series in self._state.workflow.series:
            for one in (made[name] for name in series.ids() if name in made):
                alike.setdefault((one.task.group.name, one.record.code), []).append(one)
        order = {group.name: place for place, group in enumerate(self._campaign.spec.groups)}
        for key in sorted(alike, key=lambda key: -order[key[0]]):
            yield self._stage(alike[key])
        yield from self._upstream_stages(made.values())

    def _stage(self, made: Sequence[_Made]) -> Stage:
        spec, (first, record) = self._campaign.spec, made[0]
        version = None if record.code == UNKNOWN else self._versions.find(record.code)
        own = [one for one in made if not one.task.series.level] or list(made)
        ids, seeds = tuple(one.task.id for one in own), tuple(one.record.seed for one in own)
        settings = {name: _shown(name, text) for name, text in version.settings.items()} if version else None
        return Stage(
            campaign=spec.name,
            storage=spec.storage,
            step=first.group.name,
            code=record.code,
            tasks=ids,
            seeds=seeds if any(seed is not None for seed in seeds) else (),
            settings=settings,
            scripts=tuple(map(Script._make, version.files.items())) if version else (),
            git=version.commit if version else None,
            values=_values(self._state, own),
            inputs=tuple(dict.fromkeys(file for one in made for file in self._inputs(one))),
            parents=tuple(self._parents(own)),
            accepted=accepted_changes(self._state, ids),
            stale=len(self._stale.intersection(ids)),
            adopted=sum(bool(one.record.about.get("adopted")) for one in own),
        )

    def _inputs(self, made: _Made) -> Iterator[TracedFile]:
        """A task's inputs, without the files of its parents, which are stages of their own."""
        for copy in made.record.about.get("inputs", ()):
            if not self._is_from_parent(copy["name"]):
                url = self._store.url(copy["path"]) if "path" in copy else copy["url"]
                yield TracedFile(name=copy["name"], url=url, size=copy["size"], adler32=copy["adler32"])
        if not made.task.group.stage and made.task.series.source == "files":
            for file in (member["file"] for member in made.record.about.get("members", ())):
                url = file if file.startswith(RUCIO) else self._store.url(file)
                yield TracedFile(name="", url=url, size=None, adler32=None)

    def _is_from_parent(self, name: str) -> bool:
        top, _, rest = name.partition("/")
        return top == FROM_PARENTS and not rest.partition("/")[0].isdecimal()  # as a list's files are

    def _parents(self, made: Sequence[_Made]) -> Iterator[Parents]:
        workflow = self._state.workflow
        possible: list[Series] = []
        for task, _ in made:
            possible += workflow.counted(task.series) if task.group.batch else workflow.parents(task)
        used = {parent for one in made for parent in one.record.about.get("used", ())}
        by_step: dict[str, list[str]] = {}
        for series in merged(possible):
            by_step.setdefault(series.group.name, []).extend(series.ids())
        for step, ids in by_step.items():
            excluded = [task for task in ids if task in self._state.excluded and task not in used]
            yield Parents(
                step=step,
                used=len(used.intersection(ids)),
                total=len(ids),
                excluded=tuple(self._store.map(self._exclusion, excluded)),
            )

    def _exclusion(self, task: str) -> Exclusion:
        history = list_history(self._store, task)
        reason = exclusion_reason(self._store, history) if history.excluded else "its parents are excluded"
        return Exclusion(task=task, reason=reason)

    def _upstream_stages(self, made: Iterable[_Made]) -> Iterator[Stage]:
        wanted: dict[Upstream, dict[str, _Reads]] = {}
        for task, record in made:
            if task.group.is_events and task.series.sample and (upstream := task.series.sample.upstream):
                reads = wanted.setdefault(upstream._replace(tasks=(), names=()), {})
                copies = record.about.get("inputs", ())
                for index, member in enumerate(record.about.get("members", ())):
                    own = (one for one in copies if one["name"].startswith(f"{FROM_PARENTS}/{index}/"))
                    reads.setdefault(member["task"], []).extend(own)
        for upstream, reads in wanted.items():
            if self._campaign.spec.described:  # a description sends its reader to no other place
                source = upstream.storage or "the campaign that it reads"
                self.gaps.append(
                    f"{len(reads):,} tasks of {source} are not followed without the campaign file"
                )
                continue
            campaign = upstream_campaign(upstream, self._campaign.spec)
            with opened(campaign) as (store, workflow):
                tracer = _Tracer(campaign, store, survey(store, workflow), self.gaps)
                yield from tracer.stages(tracer.walk(reads))


def _shown(name: str, text: str) -> str:
    return screened_line(f"{name}: {text}").removeprefix(f"{name}: ")


def _values(state: Survey, made: Sequence[_Made]) -> tuple[Mapping[str, str], ...]:
    """The tasks' placeholders. Records hold only those in an id; the others are today's, if unchanged."""
    found = {}
    for task, record in made:
        rows = record.about.get("members", ()) if task.series.source == "table" else ()
        used = {name: text for name, text in task.series.fields.items() if name in task.group.mentions}
        if task.id in state.changes or task.id in state.accepted:
            used = {}
        for row in rows or [{}]:
            if values := {**used, **record.about.get("values", {}), **row}:
                found[repr(values)] = values
    return tuple(map(screened_values, found.values()))
