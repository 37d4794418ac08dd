"""Writes a record for each old event that the evidence supports. It moves and removes nothing."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby

from srmflow.campaign.description.writing import describe
from srmflow.campaign.model import Campaign
from srmflow.campaign.versions.kept import keep_todays
from srmflow.maintenance.adoption.candidates import Candidate, LeftOut, sort_out
from srmflow.maintenance.adoption.lookalike import lookalike
from srmflow.maintenance.adoption.validation import Invalid, require_evidence, validator
from srmflow.manifest import names
from srmflow.manifest.commit import write_first_records
from srmflow.manifest.history import list_neighbours
from srmflow.manifest.record import File, Record
from srmflow.planning.access import Progress, bind_seeds, opened, silent
from srmflow.planning.until import at_full_count
from srmflow.storage import transfer
from srmflow.storage.faults import OF_ONE_FILE, StorageError
from srmflow.storage.store import Store
from srmflow.tasks.readiness import series_to_survey
from srmflow.tasks.series import Task, merged
from srmflow.tasks.survey import Survey
from srmflow.tasks.surveying import survey_part
from srmflow.tasks.workflow import Workflow
from srmflow.version import __version__
from srmflow.worker.causes import Failure

Checksums = Callable[[Candidate], Sequence[str]]
Finding = Sequence[str] | LeftOut
"""The checksums of an old event's files, or why it is not adopted."""


@dataclass(frozen=True)
class AdoptedEvents:
    total: int
    matched: int
    recorded: int
    adopted: list[str]
    left_out: list[LeftOut]
    expected: str | None
    """The URL of an output that no event of some window has."""
    found: str | None
    """The URL of the file that is most like it."""


def adopt(
    campaign: Campaign,
    *,
    trust: bool = False,
    dry_run: bool = False,
    keep_outliers: bool = False,
    progress: Progress = silent,
) -> AdoptedEvents:
    if not trust:
        require_evidence(campaign)
    with opened(campaign) as (store, present), ExitStack() as stack:
        workflow = at_full_count(present)
        sorting = sort_out(store, workflow, keep_outliers)
        if sorting.candidates and not dry_run and workflow.ledger.provisional:
            workflow = bind_seeds(store, workflow)  # a rival's ledger may share out a list differently
            sorting = sort_out(store, workflow, keep_outliers)
        if sorting.candidates and not dry_run:
            describe(store, campaign, workflow.spec)
            keep_todays(campaign)
        checksums: Checksums = (lambda _: ()) if dry_run else partial(_trusted, store)
        pool = store
        if not trust and sorting.candidates:
            checksums = stack.enter_context(validator(campaign, store, workflow)).checksums
            pool = replace(store, settings=replace(store.settings, connections=_at_once(store)))
        state = _survey_of_parents(store, workflow, sorting.candidates)
        findings: list[Finding] = []
        # Validation is slow, so its findings are recorded a few at a time.
        for batch in _batches(sorting.candidates, names.SHARD if trust else _at_once(store)):
            found = pool.map(partial(_examine, store, checksums), batch)
            if not dry_run:
                found = _record(store, state, "trust" if trust else "validate", batch, found)
            findings += found
            progress(len(findings), len(sorting.candidates))
        left_out = {one.task: one for one in findings if isinstance(one, LeftOut)}
        expected = sorting.unmatched[0] if sorting.unmatched and sorting.recorded < sorting.total else None
        return AdoptedEvents(
            total=sorting.total,
            matched=sorting.matched,
            recorded=sorting.recorded,
            adopted=[one.task.id for one in sorting.candidates if one.task.id not in left_out],
            left_out=[*sorting.left_out, *left_out.values()],
            expected=expected and store.url(expected),
            found=expected and lookalike(store, expected),
        )


def _survey_of_parents(store: Store, workflow: Workflow, candidates: Sequence[Candidate]) -> Survey:
    all_series, _ = series_to_survey(workflow, merged(one.task.alone() for one in candidates), trusting=False)
    return survey_part(store, workflow, [series for series in all_series if not series.group.is_events])


def _basis(state: Survey, task: Task) -> str:
    """The basis of an adopted event, as if it were made today. Parents that have not run play no part."""
    parents, short = state.readiness(task)
    return names.ADOPTED + state.fingerprints.basis(task, [] if short else parents, state.done)


def _batches(candidates: Sequence[Candidate], size: int) -> Iterator[Sequence[Candidate]]:
    """The candidates in batches, each of which lies in one folder of the manifest."""
    for _, group in groupby(candidates, lambda one: names.locate(one.task.id)[0]):
        neighbours = list(group)
        yield from (neighbours[start : start + size] for start in range(0, len(neighbours), size))


def _at_once(store: Store) -> int:
    """How many events are validated at once. Each takes up the local disk."""
    return min(store.settings.streams, store.settings.connections)


def _trusted(store: Store, candidate: Candidate) -> list[str]:
    return [transfer.checksum(store, file.path, file.size) for file in candidate.files]


def _examine(store: Store, checksums: Checksums, candidate: Candidate) -> Finding:
    try:
        return checksums(candidate)
    except Invalid as error:
        return _left_out(store, candidate, "invalid", str(error))
    except Failure as error:
        return _left_out(store, candidate, "unreadable", str(error))
    except StorageError as error:
        if error.fault not in OF_ONE_FILE:
            raise
        return LeftOut(candidate.task.id, "unreadable", error.url, error.fault.value)


def _record(
    store: Store, state: Survey, proof: str, batch: Sequence[Candidate], found: list[Finding]
) -> list[Finding]:
    found, records = list(found), {}
    about = {"adopted": proof, "adopted_at": store.clock.now(), "srmflow": __version__}
    # A job records before it renames. So if there is no record now, no job made the files that were read.
    histories = list_neighbours(store, [candidate.task.id for candidate in batch])
    for index, ((task, old, targets), sums, history) in enumerate(zip(batch, found, histories, strict=True)):
        if isinstance(sums, LeftOut):
            continue
        if history.records or history.newer:
            found[index] = _left_out(store, batch[index], "recorded", "it got a record meanwhile")
        else:
            files = tuple(File(*file, checksum) for file, checksum in zip(old, sums, strict=True))
            records[index] = Record(
                task.id,
                files,
                code=task.group.code,
                basis=_basis(state, task),
                stamps=state.fingerprints.stamps.of(task),
                about=about | {"values": task.series.values},
                outputs=targets,
            )
    for index, is_live in zip(records, write_first_records(store, list(records.values())), strict=True):
        if not is_live:
            why = "its record was damaged on the way, so it will be run again"
            found[index] = _left_out(store, batch[index], "recorded", why)
    return found


def _left_out(store: Store, candidate: Candidate, kind: str, detail: str) -> LeftOut:
    return LeftOut(candidate.task.id, kind, store.url(candidate.files[-1].path), detail)
