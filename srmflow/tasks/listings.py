"""What the storage shows of many tasks, in few calls: the manifest first, and then the outputs."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Callable, NamedTuple, cast

from srmflow.manifest import names, shortcut
from srmflow.manifest.done import in_commit_order, look
from srmflow.manifest.history import History
from srmflow.manifest.layout import Target
from srmflow.manifest.listing import list_folder
from srmflow.manifest.shortcut import Listed
from srmflow.storage.store import Store
from srmflow.tasks.series import UNNUMBERED, Series
from srmflow.tasks.workflow import Workflow

BY_NAME = 2
"""Up to this many files of one folder are asked for by name: a listing costs SRM two calls."""
BY_NAME_IN_PART = 64
"""The same, for a few tasks of a large campaign, whose cost must not grow with the campaign."""
ENTRIES_PER_STAT = 50
"""A question by name costs the storage about as much as this many entries of a listing."""
ENTRIES_AT_ONCE = 200_000
"""gfal2 holds a whole listing in memory, at 750 bytes an entry, so large folders take turns."""

_Render = Callable[[Series, str], list[str]]
_Wave = list[tuple[str, list[str]]]
"""Folders, each with the paths that are wanted from it."""


class TaskListing(NamedTuple):
    """A task's entries in the manifest, and the files that stand at its paths."""

    history: History
    targets: Sequence[Target]
    seen: dict[str, int]


class SeriesListing:
    """The `TaskListing` of each task of one series, made only when it is asked for."""

    def __init__(
        self, render: _Render, series: Series, listed: list[Listed], paths: list[list[str]], found: _Found
    ) -> None:
        self.ids = series.ids()
        self._outputs = series.outputs
        self._listed = listed
        self._paths = paths
        self._names = [render(series, output.name) for output in self._outputs]
        self._found = found

    def __iter__(self) -> Iterator[TaskListing]:
        return map(self.at, range(len(self.ids)))

    def at(self, index: int) -> TaskListing:
        columns = zip(self._paths, self._outputs, self._names)
        targets = [Target(path[index], output.optional, name[index]) for path, output, name in columns]
        history = shortcut.history(self.ids[index], self._listed[index])
        return TaskListing(history, targets, self._found.seen(targets))

    def sieve(self, done: shortcut.Records) -> list[int]:
        """Enter the events that are plainly done, and return the indices of the others."""
        plain = shortcut.sieve(self._listed, self._paths, self._names, self._found.files)
        done.names.update(compress(zip(self.ids, cast("list[str]", self._listed)), plain))
        return [index for index, is_done in enumerate(plain) if not is_done]


def list_histories(store: Store, all_series: Sequence[Series]) -> list[list[History]]:
    """For each series, the history of each task."""
    listed = _by_series(_list_manifest(store, all_series), all_series)
    return [list(map(shortcut.history, series.ids(), some)) for series, some in zip(all_series, listed)]


def _list_manifest(store: Store, all_series: Sequence[Series]) -> dict[str, dict[str, int]]:
    folders = sorted({folder for series in all_series for folder, _ in _places(series)})
    return dict(zip(folders, store.map(lambda folder: list_folder(store, folder), folders)))


def _by_series(listings: dict[str, dict[str, int]], all_series: Sequence[Series]) -> Iterator[list[Listed]]:
    found = {folder: shortcut.by_task(listings.pop(folder)) for folder in list(listings)}
    nothing: Listed = []
    for series in all_series:
        yield [found[folder].get(str(leaf), nothing) for folder, leaves in _places(series) for leaf in leaves]


def _places(series: Series) -> Iterator[tuple[str, Sequence[object]]]:
    """The series' folders in the manifest, each with its tasks' leaves."""
    numbers, start = series.numbers, 0
    while start < len(numbers):
        if numbers[start] == UNNUMBERED:
            folder, leaf = names.locate(series.prefix)
            yield folder, [leaf]
            return
        stop = bisect_left(numbers, (numbers[start] // names.SHARD + 1) * names.SHARD, start)
        yield names.shard(series.prefix, numbers[start]), numbers[start:stop]
        start = stop


def list_series(store: Store, workflow: Workflow | None, all_series: Sequence[Series]) -> list[SeriesListing]:
    """With no workflow, as under `wrap`, the paths have no placeholder but `{event}`."""
    render: _Render = Series.render if workflow is None else workflow.render
    size = len(workflow or ())
    by_name = BY_NAME if sum(map(len, all_series)) == size else max(BY_NAME_IN_PART, size // ENTRIES_PER_STAT)
    listings = store.start(lambda: _list_manifest(store, all_series))
    paths = [[render(series, output.to) for output in series.outputs] for series in all_series]
    early: list[str] = []
    last: list[str] = []
    for series, columns in zip(all_series, paths):
        targets = [Target(column[0], output.optional) for column, output in zip(columns, series.outputs)]
        final = targets.index(in_commit_order(targets)[-1])
        for index, column in enumerate(columns):
            (last if index == final else early).extend(column)
    found = _Found(store, by_name)
    waves = found.questions(early, last)
    manifest = listings()
    answered = store.start(lambda: found.ask(waves))
    listed = _by_series(manifest, all_series)
    series_listings = [SeriesListing(render, *each, found) for each in zip(all_series, listed, paths)]
    answered()
    return series_listings


class _Found:
    def __init__(self, store: Store, by_name: int) -> None:
        self._store = store
        self._by_name = by_name
        self.files: dict[str, int] = {}
        self._trees: dict[str, dict[str, int]] = {}

    def questions(self, early: Sequence[str], last: Sequence[str]) -> tuple[_Wave, _Wave]:
        """What to ask, in two waves. The file that a commit renames last vouches for the rest."""
        wanted: dict[str, list[str]] = {}
        for path in (*early, *last):
            wanted.setdefault(path[: path.rfind("/") + 1], []).append(path)
        late_paths = set(last) if early else None
        waves: tuple[_Wave, _Wave] = ([], [])
        for folder, paths in wanted.items():
            listed = len(paths) > self._by_name and folder not in paths[:1]
            for part in [paths] if listed else [[path] for path in dict.fromkeys(paths)]:
                waves[late_paths is None or not late_paths.isdisjoint(part)].append((folder, part))
        return waves

    def ask(self, waves: Sequence[_Wave]) -> None:
        for wave in waves:
            longest = max((len(paths) for _, paths in wave), default=1)
            self._store.map(lambda question: self._look(*question), wave, ENTRIES_AT_ONCE // longest)

    def _look(self, folder: str, paths: list[str]) -> None:
        if len(paths) > 1:
            self.files.update(self._store.sizes_in(folder.rstrip("/"), paths))
        elif paths[0] == folder:
            self._trees[folder] = look(self._store, [Target(folder)])
        else:
            self.files.update(look(self._store, [Target(paths[0])]))

    def seen(self, targets: Sequence[Target]) -> dict[str, int]:
        seen = {}
        for path, _, _ in targets:
            if path in self.files:
                seen[path] = self.files[path]
            elif path in self._trees:
                seen.update(self._trees[path])
        return seen
