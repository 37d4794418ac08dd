"""Removes what dead attempts left beside the outputs and, on request, the files that were set aside."""

import posixpath
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from typing import NamedTuple

from srmflow.maintenance.audit.claims import recorded_paths
from srmflow.maintenance.recorded import changed_since, read_task_records
from srmflow.manifest import names
from srmflow.manifest.done import Expectation, State, verdict_of
from srmflow.manifest.history import History, list_all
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
    """upload, aside, checkpoint or software"""
    size: int
    age: float


class Cleaning(NamedTuple):
    """The leftovers to delete, and those that are spared."""

    chosen: list[Leftover]
    young: list[Leftover]
    in_use: list[Leftover]
    """Uploads of unfinished tasks, whose attempts may be alive."""
    set_aside: list[Leftover]
    """Kept, because they were not asked for."""


def find_leftovers(
    store: Store,
    workflow: Workflow | None,
    older_than: float = SAFE_AGE,
    *,
    set_aside: bool = False,
    force: bool = False,
    progress: Progress = silent,
) -> Cleaning:
    """Changes nothing. With no workflow, it looks only in the folders of recorded outputs.

    `force` is the user's word that no attempt is alive.
    """
    recorded_tasks = read_task_records(store, list_all(store), progress)
    found = set(find_debris(store, {*recorded_paths(recorded_tasks), *targets_of(workflow)}))
    # The manifest comes last, so that an upload which was committed meanwhile is seen to be needed.
    recorded_tasks = list(
        {one.history.task: one for one in (*recorded_tasks, *changed_since(store, recorded_tasks))}.values()
    )
    for stored in recorded_tasks:
        stored.refuse_newer(store)
    finals = {leftover.final for leftover in found if leftover.kind == "upload"}
    at_stake = [stored for stored in recorded_tasks if not finals.isdisjoint(recorded_paths([stored]))]
    placed = _placed(store, [stored.history for stored in at_stake])
    finished = recorded_paths(one for one in at_stake if one.history in placed)
    needed = _uploads(record for one in at_stake if one.history not in placed for record in one.live)
    results = _uploads(record for one in at_stake if one.history.in_place for record in one.records.values())
    untold = any(name.token in one.history.in_place for one in recorded_tasks for name in one.bad)
    cleaning = Cleaning([], [], [], [])
    for leftover in sorted(one for one in found if one.path not in needed):
        # Where there is no rename, an old result keeps its upload name. A bad record does not say which.
        if leftover.path in results or untold:
            leftover = leftover._replace(kind="aside")
        if leftover.kind == "aside" and not set_aside:
            cleaning.set_aside.append(leftover)
        elif leftover.age < older_than:
            cleaning.young.append(leftover)
        elif leftover.kind == "aside" or leftover.age >= SAFE_AGE or leftover.final in finished or force:
            cleaning.chosen.append(leftover)
        else:
            cleaning.in_use.append(leftover)
    return cleaning


def remove(store: Store, leftovers: Sequence[Leftover], progress: Progress = silent) -> None:
    tracked(store, lambda leftover: store.remove(leftover.path), leftovers, progress)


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
    """Those done at their final paths, so that any attempt which is still alive will drop its uploads."""

    def is_placed(history: History) -> bool:
        return not history.in_place and verdict_of(store, history, Expectation()).state is State.DONE

    placed = set(compress(histories, store.map(is_placed, histories)))
    return placed and placed.intersection(list_all(store))  # a record may have been retired meanwhile


def _uploads(records: Iterable[Record]) -> set[str | None]:
    return {file.upload for record in records for file in record.files}
