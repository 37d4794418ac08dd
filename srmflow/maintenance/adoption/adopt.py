"""Writes a record for each old event that the evidence supports. It moves and removes nothing."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial

from srmflow.campaign.description import describe
from srmflow.campaign.model import Campaign
from srmflow.maintenance.adoption.candidates import Candidate, LeftOut, Sorting, sort_out
from srmflow.maintenance.adoption.lookalike import lookalike
from srmflow.maintenance.adoption.validation import Invalid, require_evidence, validator
from srmflow.manifest.commit import write_record
from srmflow.manifest.history import list_history
from srmflow.manifest.record import File, Record
from srmflow.planning.access import Progress, bind_seeds, opened, silent
from srmflow.planning.tracking import tracked
from srmflow.storage import transfer
from srmflow.storage.faults import OF_ONE_FILE, StorageError
from srmflow.storage.store import Store
from srmflow.version import __version__
from srmflow.worker.causes import Failure

Checksums = Callable[[Candidate], Sequence[str]]


@dataclass(frozen=True)
class Adoption:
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
) -> Adoption:
    if not trust:
        require_evidence(campaign)
    with opened(campaign) as (store, workflow), ExitStack() as stack:
        sorting = sort_out(store, workflow, keep_outliers)
        if sorting.candidates and not dry_run and workflow.ledger.foreseen:
            workflow = bind_seeds(store, workflow)  # a rival's ledger may share out a list differently
            sorting = sort_out(store, workflow, keep_outliers)
        if sorting.candidates and not dry_run:
            describe(store, campaign, workflow.spec)
        checksums: Checksums = (lambda _: ()) if dry_run else partial(_trusted, store)
        pool = store
        if not trust and sorting.candidates:
            checksums = stack.enter_context(validator(campaign, store, workflow)).checksums
            pool = replace(store, settings=replace(store.settings, connections=_at_once(store)))
        evidence = None if dry_run else "trust" if trust else "validate"
        flaws = tracked(pool, partial(_adopt_one, store, checksums, evidence), sorting.candidates, progress)
        return _conclusion(store, sorting, flaws)


def _at_once(store: Store) -> int:
    """Each event under validation takes up the local disk."""
    return min(store.settings.streams, store.settings.connections)


def _trusted(store: Store, candidate: Candidate) -> list[str]:
    return [transfer.checksum(store, file.path, file.size) for file in candidate.files]


def _adopt_one(
    store: Store, checksums: Checksums, evidence: str | None, candidate: Candidate
) -> LeftOut | None:
    """Without `evidence`, nothing is written."""
    task, url = candidate.task.id, store.url(candidate.files[-1].path)
    try:
        sums = checksums(candidate)
    except (Invalid, Failure) as error:
        return LeftOut(task, "invalid" if isinstance(error, Invalid) else "unreadable", url, str(error))
    except StorageError as error:
        if error.fault not in OF_ONE_FILE:
            raise
        return LeftOut(task, "unreadable", error.url, error.fault.value)
    if evidence is None:
        return None
    # A job records before it renames. So if there is no record now, no job made the files that were read.
    history = list_history(store, task)
    if history.records or history.newer:
        return LeftOut(task, "recorded", url, "it got a record meanwhile")
    files = tuple(File(*file, checksum) for file, checksum in zip(candidate.files, sums, strict=True))
    about = {"adopted": evidence, "adopted_at": store.clock.now(), "values": candidate.task.series.values}
    record = Record(task, files, about=about | {"srmflow": __version__}, outputs=candidate.targets)
    name, history = write_record(store, record)
    if name not in history.live:
        return LeftOut(task, "recorded", url, "its record was damaged on the way, so it will be run again")
    return None


def _conclusion(store: Store, sorting: Sorting, flaws: Sequence[LeftOut | None]) -> Adoption:
    adopted = [one.task.id for one, flaw in zip(sorting.candidates, flaws, strict=True) if flaw is None]
    left_out = [*sorting.left_out, *filter(None, flaws)]
    expected = found = None
    if sorting.unmatched and sorting.recorded < sorting.total:
        expected, found = store.url(sorting.unmatched[0]), lookalike(store, sorting.unmatched[0])
    return Adoption(sorting.total, sorting.matched, sorting.recorded, adopted, left_out, expected, found)
