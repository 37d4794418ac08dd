"""Asks the storage which tasks are done.

A step is done only for the code it has now and the parents that are done now.
"""

from __future__ import annotations

from collections.abc import Container, Sequence
from functools import partial

from srmflow.manifest.done import Case, Expectation, State, Verdict
from srmflow.manifest.history import DROPPED, History, is_among, read_if_sound
from srmflow.manifest.names import RecordName
from srmflow.manifest.record import NewerFormat
from srmflow.manifest.second_look import judge_surely
from srmflow.storage.store import Store
from srmflow.tasks.fingerprints import Fingerprints, has_code_of
from srmflow.tasks.ledger import lacks_entry
from srmflow.tasks.listings import SeriesListing, list_histories, list_series
from srmflow.tasks.members import masked
from srmflow.tasks.own_inputs import replaced_inputs
from srmflow.tasks.series import Series, Task, merged
from srmflow.tasks.staleness import find_stale
from srmflow.tasks.survey import Survey
from srmflow.tasks.workflow import Workflow

_AT_ONCE = 10_000
"""Tasks that have objects of their own while they are judged."""


def survey(store: Store, workflow: Workflow, *, as_made: bool = False) -> Survey:
    """Ask the storage about every task. With `as_made`, those whose files were lost count as done."""
    result = survey_part(store, workflow, workflow.series, as_made=as_made)
    find_stale(result, workflow.series, replaced_inputs(store, result))
    return result


def survey_part(
    store: Store,
    workflow: Workflow,
    all_series: Sequence[Series],
    on_trust: Container[str] = (),
    *,
    as_made: bool = False,
) -> Survey:
    """Survey some series, which include their own ancestors. It does not say which tasks are stale.

    The steps whose prefixes are `on_trust` need no ancestors: a record of today's code will do.
    """
    result = Survey(workflow, Fingerprints(store, workflow))
    for series, listings in zip(all_series, list_series(store, workflow, all_series)):
        indices = listings.sieve(result.done) if series.group.is_events else range(len(series))
        all_temp = all(output.temp or output.optional for output in series.outputs)
        for start in range(0, len(indices), _AT_ONCE):
            some = indices[start : start + _AT_ONCE]
            cases = _cases(result, series, listings, some, series.prefix in on_trust)
            for case, verdict in judge_surely(store, cases, all_temp=all_temp):
                _enter(result, case, verdict, as_made)
        if series.group.is_events:
            _refuse_lost_seeds(store, result, series)
    if store.may_cut_listings and not store.is_wary and _has_misread_a_parent(store, result):
        return survey_part(store.wary(), workflow, all_series, on_trust, as_made=as_made)
    if result.unfinished:
        store.require_present()
    result.has_records |= bool(result.done)
    return result


def _cases(
    result: Survey, series: Series, listings: SeriesListing, indices: Sequence[int], trusted: bool
) -> list[Case]:
    cases: list[Case] = []
    may_be_idle = bool(result.excluded and series.group.after) and not (trusted or series.group.is_events)
    for index in indices:
        task, (history, targets, seen) = Task(series, series.numbers[index]), listings.at(index)
        if history.records:
            result.has_records = True
        if history.excluded or (may_be_idle and result.standing.has_nothing_left(task)):
            result.excluded.add(history.task)
        elif trusted:
            cases.append((history, Expectation(targets, partial(has_code_of, task)), seen))
        else:
            cases.append((history, result.expectation(task, targets), seen))
    return cases


def _has_misread_a_parent(store: Store, result: Survey) -> bool:
    """Whether a step seems made from other parents only because a listing hid a parent's newer record."""
    workflow = result.workflow
    outdated = [
        (workflow.task(task), verdict.name)
        for task, verdict in result.unfinished.items()
        if verdict.state is State.OUTDATED and verdict.name
    ]
    steps = [task for task, name in outdated if task.group.after and has_code_of(task, name)]
    parents = merged(
        one for step in steps if not result.readiness(step).short for one in workflow.parents(step)
    )
    return any(
        history.task in result.done and history.unrivalled not in (None, result.done[history.task])
        for histories in list_histories(store.wary(), parents)
        for history in histories
    )


def _enter(result: Survey, case: Case, verdict: Verdict, as_made: bool) -> None:
    history, expect, seen = case
    task, name = history.task, verdict.name
    if verdict.state is State.NEWER:
        raise NewerFormat(verdict.problems[0].url)
    if verdict.state is not State.DONE:
        if name := _lost(history, expect, verdict):
            result.files.lost[task] = name
        if not (name and as_made):
            result.unfinished[task] = verdict
            if history.removals:
                result.files.dormant[task] = history
            if seen:
                result.in_the_way.paths[task] = list(seen)
            if seen and not history.records:
                result.in_the_way.unrecorded[task] = dict(seen)
            return
    assert name is not None
    result.done.names[task] = str(name)
    if verdict.stale:
        result.stale_itself.add(task)
    if history.in_place:
        result.files.in_place.add(task)
    if history.removals and (keys := history.gone(name, DROPPED)):
        result.files.dropped[task] = keys
        if standing := [path for path in seen if is_among(path, keys)] or list(verdict.undeleted):
            result.in_the_way.paths[task] = standing


def _lost(history: History, expect: Expectation, verdict: Verdict) -> RecordName | None:
    if verdict.state is State.DAMAGED:
        return verdict.name
    name = history.latest if verdict.state is State.MISSING and history.condemned else None
    if name and name.token in history.condemned and (expect.is_current is None or expect.is_current(name)):
        return name
    return None


def _refuse_lost_seeds(store: Store, result: Survey, series: Series) -> None:
    """Refuse a new ledger that would give other events the seeds or inputs that done ones have used."""
    workflow = result.workflow

    def differs(task: Task) -> bool:
        if (record := read_if_sound(store, History(task.id), result.done[task.id])) is None:
            return False  # it tells nothing, and its writer or an audit retires it
        made = (record.seed, list(map(masked, record.about.get("members", []))))
        by_campaign = "values" in record.about  # not by `wrap`
        return by_campaign and made != (workflow.seed(task), list(map(masked, workflow.listed(task))))

    if result.done and workflow.ledger.stored != workflow.ledger.given:
        ran = (task for task in series if task.id in result.done and not result.done[task.id].is_adopted)
        if any(
            store.map(
                differs, (task for task in ran if not workflow.ledger.has_stored(workflow.event_seed(task)))
            )
        ):
            raise lacks_entry(store)
