"""Removes what dead attempts left beside the outputs and, on request, old results."""

import posixpath
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import NamedTuple

from srmflow.maintenance.audit.claims import recorded_paths
from srmflow.maintenance.recorded import (
    TaskRecords,
    changed_since,
    read_task_records,
    recorded_at,
    refuse_newer_formats,
    retired_results,
    sizes_of,
)
from srmflow.manifest import names
from srmflow.manifest.delete_guard import Cleared, DeleteGuard, FileToDelete, Kept
from srmflow.manifest.done import Expectation, State, verdict_of
from srmflow.manifest.history import History, list_all, list_history
from srmflow.manifest.record import Record
from srmflow.planning.access import Progress, silent
from srmflow.planning.tracking import tracked
from srmflow.storage.backend import FOLDER, Entry
from srmflow.storage.store import Store
from srmflow.tasks.workflow import Workflow

SAFE_AGE = 86400.0
"""Seconds. An upload that no record names after so long is taken to be a dead attempt's."""


class Leftover(NamedTuple):
    """A file of srmflow's own that no result needs."""

    path: str
    final: str
    kind: str
    """upload, aside, redone, checkpoint, parked or software"""
    size: int
    age: float


@dataclass(frozen=True)
class Leftovers:
    """The leftovers to delete, and those that are spared."""

    guard: DeleteGuard
    chosen: list[Leftover] = field(default_factory=list)
    young: list[Leftover] = field(default_factory=list)
    in_use: list[Leftover] = field(default_factory=list)
    """Uploads of unfinished tasks, whose attempts may be alive."""
    set_aside: list[Leftover] = field(default_factory=list)
    """Kept, because they were not asked for. So are the next two."""
    redone: list[Leftover] = field(default_factory=list)
    adopted: list[Leftover] = field(default_factory=list)
    parked: list[Leftover] = field(default_factory=list)
    """The files of results that wait on the fallback to be stored."""
    cleared: dict[str, Cleared] = field(default_factory=dict)
    """The guard's word for each of `chosen`, by path."""
    histories: dict[str, History] = field(default_factory=dict)
    """For each retired result at its final path, its task as it was seen."""

    def propose(self, leftovers: Mapping[Leftover, FileToDelete], progress: Progress = silent) -> None:
        """Ask the guard about each leftover, and choose those that it clears."""
        rulings = tracked(self.guard.store, self.guard.screen, list(leftovers.values()), progress)
        for leftover, ruling in zip(leftovers, rulings, strict=True):
            if isinstance(ruling, Cleared):
                self.chosen.append(leftover)
                self.cleared[leftover.path] = ruling
            elif ruling is Kept.ADOPTED:
                self.adopted.append(leftover)
            elif ruling and leftover.path != leftover.final:
                self.set_aside.append(leftover)


def find_leftovers(
    guard: DeleteGuard,
    workflow: Workflow | None,
    older_than: float = SAFE_AGE,
    *,
    set_aside: bool = False,
    redone: bool = False,
    force: bool = False,
    progress: Progress = silent,
) -> Leftovers:
    """Find what may go, and change nothing. With no workflow, it looks only beside recorded outputs.

    `force` is the user's word that no attempt is alive.
    """
    store = guard.store
    recorded_tasks = read_task_records(store, list_all(store), progress)
    found = set(find_debris(store, {*recorded_paths(recorded_tasks), *targets_of(workflow)}))
    # The manifest comes last, so that an upload which was committed meanwhile is seen to be needed.
    recorded_tasks = list(
        {one.history.task: one for one in (*recorded_tasks, *changed_since(store, recorded_tasks))}.values()
    )
    refuse_newer_formats(store, recorded_tasks)
    uploads = _Uploads.of(store, recorded_tasks, found)
    old = retired_results(recorded_tasks)
    cleaning = Leftovers(guard, histories=old.standing)
    found.update(
        Leftover(path, path, "redone", size, 0) for path, size in sizes_of(store, old.standing).items()
    )
    recorded, proposed = recorded_at(recorded_tasks), {}
    for leftover in sorted(one for one in found if one.path not in uploads.needed):
        if uploads.may_be_a_result(leftover):
            leftover = leftover._replace(kind="aside")
        path, final, kind, size, age = leftover
        old_files = [one for one in old.files.get(final, ()) if one.file.size == size and kind != "upload"]
        is_ripe = age >= older_than
        if kind == "aside" and set_aside and is_ripe:
            proposed[leftover] = FileToDelete(path, size, recorded.get(final, ()), unrecorded_too=True)
        elif old_files and redone:
            proposed[leftover] = FileToDelete(path, size, old_files)
        elif kind == "redone":
            cleaning.redone.extend([leftover] if old_files else [])
        elif kind == "aside" and not set_aside:
            cleaning.set_aside.append(leftover)
        elif not is_ripe:
            cleaning.young.append(leftover)
        elif (in_use := age < SAFE_AGE and final not in uploads.finished) and not force:
            cleaning.in_use.append(leftover)
        else:
            proposed[leftover] = FileToDelete(path, size, unrecorded_too=True, in_use=in_use)
    cleaning.propose(proposed, progress)
    return cleaning


def remove(cleaning: Leftovers, progress: Progress = silent) -> None:
    store = cleaning.guard.store

    def has_run_again(file: Cleared) -> bool:
        """The path of a retired result then holds the new one."""
        seen = cleaning.histories.get(file.path)
        return seen is not None and list_history(store, seen.task).records != seen.records

    cleaning.guard.delete(list(cleaning.cleared.values()), progress=progress, unless=has_run_again)


class _Uploads(NamedTuple):
    """What the records say of the uploads that were found."""

    needed: set[str | None]
    """Committed, and not yet renamed."""
    results: set[str | None]
    """Where there is no rename, an old result keeps its upload name."""
    untold: bool
    """A bad record does not say which those are."""
    finished: set[str]
    """The final paths of tasks that are done there."""

    @classmethod
    def of(cls, store: Store, recorded_tasks: Sequence[TaskRecords], found: Iterable[Leftover]) -> "_Uploads":
        finals = {leftover.final for leftover in found if leftover.kind == "upload"}
        at_stake = [stored for stored in recorded_tasks if not finals.isdisjoint(recorded_paths([stored]))]
        placed = _placed(store, [stored.history for stored in at_stake])
        in_place = [stored for stored in at_stake if stored.history.in_place]
        return cls(
            needed=_uploads(record for one in at_stake if one.history not in placed for record in one.live),
            results=_uploads(record for one in in_place for record in one.records.values()),
            untold=any(name.token in one.history.in_place for one in recorded_tasks for name in one.bad),
            finished=recorded_paths(one for one in at_stake if one.history in placed),
        )

    def may_be_a_result(self, leftover: Leftover) -> bool:
        return leftover.kind == "upload" and (self.untold or leftover.path in self.results)


def targets_of(workflow: Workflow | None) -> Iterator[str]:
    if workflow is not None:
        for series in workflow.series:
            for output in series.outputs:
                yield from workflow.render(series, output.to)


def find_debris(store: Store, paths: Iterable[str]) -> Iterator[Leftover]:
    """Our files beside `paths`, or below those that end in a slash."""

    def files_in(folder: str, is_tree: bool) -> dict[str, Entry]:
        if is_tree:
            return store.walk(folder, if_any=True)
        entries = zip(*store.listing_if_any(folder) or (), strict=True)
        return {name: Entry(size, mtime) for name, size, mtime in entries}

    now = store.clock.now()
    places = sorted({(posixpath.dirname(path), path.endswith("/")) for path in paths})
    for (folder, _), files in zip(places, store.map(lambda place: files_in(*place), places), strict=True):
        for name, (size, mtime) in files.items():
            path = posixpath.join(folder, name)
            if size != FOLDER and (ours := names.debris(path)):
                yield Leftover(path, ours.final, ours.kind, size, max(0.0, now - max(ours.time, mtime)))


def _placed(store: Store, histories: Sequence[History]) -> set[History]:
    """The tasks that are done at their final paths, so that a live attempt would discard its uploads."""

    def is_placed(history: History) -> bool:
        return not history.in_place and verdict_of(store, history, Expectation()).state is State.DONE

    placed = set(compress(histories, store.map(is_placed, histories)))
    return placed and placed.intersection(list_all(store))  # a record may have been retired meanwhile


def _uploads(records: Iterable[Record]) -> set[str | None]:
    return {file.upload for record in records for file in record.files}
