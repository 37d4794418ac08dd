"""Which tasks are done. A step is done only for the code it has now and the parents that are done now."""

from __future__ import annotations

from collections.abc import Container, Sequence
from dataclasses import dataclass, field

from srmflow.manifest.bulk import Records
from srmflow.manifest.done import Expectation, State, Verdict, from_listings, judge
from srmflow.manifest.history import History, read_record
from srmflow.manifest.record import UNKNOWN, NewerFormat
from srmflow.storage.store import Store
from srmflow.tasks.fingerprints import Fingerprints
from srmflow.tasks.ledger import lacks_entry
from srmflow.tasks.listings import Sightings, sight
from srmflow.tasks.readiness import Readiness, Standing
from srmflow.tasks.series import Series, Task
from srmflow.tasks.workflow import Workflow


@dataclass
class Survey:
    workflow: Workflow
    fingerprints: Fingerprints
    done: Records = field(default_factory=Records)
    unfinished: dict[str, Verdict] = field(default_factory=dict)
    excluded: set[str] = field(default_factory=set)
    """Left out on record, with the steps that then have nothing to work on."""
    stale: list[str] = field(default_factory=list)
    """Events that are done, by older code or from older inputs."""
    unrecorded: dict[str, dict[str, int]] = field(default_factory=dict)
    """Tasks that never had a record, and the files that stand at their paths."""
    in_place: set[str] = field(default_factory=set)
    """Done tasks whose files may lie under their upload names."""
    has_records: bool = False

    @property
    def standing(self) -> Standing:
        return Standing(self.workflow, self.done, self.excluded)

    def readiness(self, task: Task) -> Readiness:
        return self.standing.readiness(task)

    def expectation(self, task: Task, parents: Sequence[Task]) -> Expectation:
        targets = self.workflow.targets(task)
        if not task.group.after:
            return Expectation(targets)
        return Expectation(targets, task.group.code, self.basis(task, parents))

    def basis(self, task: Task, parents: Sequence[Task] = ()) -> str:
        return self.fingerprints.of(task, [self.done[parent.id].token for parent in parents])


def survey(
    store: Store,
    workflow: Workflow,
    all_series: Sequence[Series] | None = None,
    on_trust: Container[str] = (),
) -> Survey:
    """Ask the storage about every task, or about some series that include their own ancestors.

    The steps whose prefixes are `on_trust` need no ancestors: a record of today's code will do.
    """
    all_series = workflow.series if all_series is None else all_series
    result = Survey(workflow, Fingerprints(store, workflow))
    for series, sightings in zip(all_series, sight(store, workflow, all_series)):
        _survey_series(store, result, series, sightings, series.prefix in on_trust)
        if not series.group.after:
            _note_stale(result, series, sightings.ids)
            if workflow.ledger.stored_seeds < workflow.ledger.seeds:
                _refuse_lost_seeds(store, result, series)
    result.has_records |= bool(result.done)
    return result


def _survey_series(store: Store, result: Survey, series: Series, sightings: Sightings, trusted: bool) -> None:
    doubtful: list[tuple[History, Expectation]] = []
    is_step = bool(series.group.after) and not trusted
    code = series.group.code if trusted else None
    for index in range(len(series)) if is_step or trusted else sightings.sieve(result.done):
        number, (history, targets, seen) = series.numbers[index], sightings.at(index)
        if history.records:
            result.has_records = True
        if history.excluded or (is_step and _has_no_parent(result, Task(series, number))):
            result.excluded.add(history.task)
            continue
        if seen and not history.records:
            result.unrecorded[history.task] = seen
        expect = _expect_step(result, Task(series, number)) if is_step else Expectation(targets, code)
        if (verdict := from_listings(history, expect, seen)) is None:
            doubtful.append((history, expect))
        else:
            _enter(result, history, verdict)
    for (history, _), verdict in zip(doubtful, store.map(lambda pair: judge(store, *pair), doubtful)):
        _enter(result, history, verdict)


def _has_no_parent(result: Survey, task: Task) -> bool:
    return bool(result.excluded) and result.standing.has_nothing_left(task)


def _expect_step(result: Survey, task: Task) -> Expectation:
    parents, short = result.readiness(task)
    expect = result.expectation(task, parents)
    return expect._replace(basis="none") if short else expect


def _enter(result: Survey, history: History, verdict: Verdict) -> None:
    if verdict.state is State.DONE and verdict.name:
        result.done.names[history.task] = str(verdict.name)
        if history.in_place:
            result.in_place.add(history.task)
    elif verdict.state is State.NEWER:
        raise NewerFormat(verdict.problems[0].url)
    else:
        result.unfinished[history.task] = verdict


def _note_stale(result: Survey, series: Series, ids: Sequence[str]) -> None:
    """Counted events share one fingerprint of their inputs. Listed ones each have their own."""
    size = len(ids) if result.workflow.spec.source == "count" else 1
    for start in range(0, len(ids), size):
        tasks = ids[start : start + size]
        if any(task in result.done and result.done[task].code != UNKNOWN for task in tasks):
            basis = result.basis(Task(series, series.numbers[start]))
            other = result.done.made_otherwise(tasks, series.group.code, basis)
            result.stale += [task for task in other if result.done[task].code != UNKNOWN]


def _refuse_lost_seeds(store: Store, result: Survey, series: Series) -> None:
    """If the ledger was deleted, a new one may give other events the seeds or inputs that these have used."""
    workflow = result.workflow
    last_stored = workflow.spec.seed_base + workflow.ledger.stored_seeds

    def differs(task: Task) -> bool:
        record = read_record(store, History(task.id), result.done[task.id])
        made = (record.seed, record.about.get("members", []))
        by_campaign = "values" in record.about  # not by `wrap`
        return by_campaign and made != (workflow.seed(task), workflow.members(task.number))

    ran = (task for task in series if task.id in result.done and result.done[task.id].code != UNKNOWN)
    if result.done and any(store.map(differs, (t for t in ran if (workflow.seed(t) or 0) > last_stored))):
        raise lacks_entry(store)
