"""Copies a campaign: what its tasks rest on, then all markers, and then task by task.

At no instant does the copy call a task done with other bytes than its record names.
"""

import posixpath
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from srmflow.campaign.description.reading import DESCRIPTIONS, is_described
from srmflow.campaign.description.writing import describe
from srmflow.campaign.model import Campaign
from srmflow.errors import UsageError
from srmflow.manifest import names
from srmflow.manifest.done import Problem
from srmflow.manifest.formats import format_of
from srmflow.manifest.history import refuse_newer
from srmflow.manifest.listing import list_starting, list_task_folders
from srmflow.planning.access import Progress, silent
from srmflow.planning.tracking import tracked
from srmflow.planning.until import at_full_count
from srmflow.results.copy import aliases, dropped
from srmflow.results.copy.file_copier import FileCopier
from srmflow.results.copy.task import DAMAGE, Original, Pair, copy_entry, copy_marker, copy_task, result_of
from srmflow.storage import transfer, urls
from srmflow.storage.backend import FOLDER
from srmflow.storage.faults import StorageError
from srmflow.storage.folder_inputs import walk_input
from srmflow.storage.retry import Patience
from srmflow.storage.seen import SeenEntries
from srmflow.storage.store import Store
from srmflow.tasks import acceptances, format_1, ledger
from srmflow.tasks.stamps import SMALL
from srmflow.tasks.surveying import survey
from srmflow.tasks.workflow import Workflow
from srmflow.worker import checksummed, software

_PATIENCE = Patience(seconds=120.0)
_OWN_FILES = (software.FOLDER, DESCRIPTIONS)


@dataclass(frozen=True, kw_only=True)
class CopyFailure:
    """A file that was not copied. `kind` is lost, checksum, bad-record, tape, denied or linked."""

    task: str
    """Empty for an input, or for software."""
    kind: str
    url: str
    detail: str


@dataclass(frozen=True, kw_only=True)
class CopiedFiles:
    """What one run of `copy` did."""

    tasks: int
    """Those that have an entry in the manifest."""
    changed: int
    files: int
    bytes: int
    third_party: int
    """How many of the files went from server to server."""
    failures: tuple[CopyFailure, ...]
    set_aside: tuple[str, ...]
    """Paths at which another file stood."""
    spared: tuple[str, ...]
    """Tasks whose outputs were dropped at the source after they were copied. The copy keeps them."""
    outside: tuple[str, ...]
    """Inputs below the source that the campaign names by their full addresses."""


def copy_campaign(
    source: Store,
    workflow: Workflow | None,
    storage: str,
    manifest: str,
    campaign: Campaign | None,
    progress: Progress = silent,
) -> CopiedFiles:
    """Copy to normalised addresses. With no campaign, as for what `wrap` stored, no input is copied."""
    copier = _copier(source, storage, manifest)
    source, target = copier.source, copier.target
    # The ledger is listed after the tasks, so that it holds the seed of each record.
    entries, copied = _entries(source), _entries(target)
    aliases.refuse_same_storage(source, target, has_records=bool(copied))
    folders = _output_folders(workflow) if workflow else set()
    aliases.refuse_same_folders(source, target, folders)
    pairs = [Pair(task, entries.get(task, {}), copied.get(task, {})) for task in entries | copied]
    for pair in pairs:
        refuse_newer(source, pair.history(pair.source))
        if pair.has_diverged:
            raise _diverged(target, f"a result of {pair.task}")
    inputs = set(input_sources(workflow) if workflow else ())
    failures = _copy_seeds_and_inputs(copier, inputs)
    for path in {*acceptances.stored_files(source)} - {*acceptances.stored_files(target)}:
        copy_entry(copier, path)
    for folder in _OWN_FILES:
        failures += _copy_own_files(copier, folder)
    if campaign and workflow and not is_described(target):
        describe(target, campaign, workflow.spec)
    records = (name for pair in pairs for name in pair.history(pair.source).records)
    if workflow and not all(format_of(name).knows_contents for name in records):
        format_1.OldBasis(source, workflow).carry_over(target)
    done = survey(target, workflow).done if workflow and copied else {}
    results = _results(source, [pair for pair in pairs if pair.new_records])
    spared = dropped.spared_tasks(target, pairs, done, _paths(results.values()))
    pairs = [dropped.without_new_drops(pair) if pair.task in spared else pair for pair in pairs]
    todo = [pair for pair in pairs if pair.task not in done or pair.new_records or pair.new_markers]
    results |= _results(source, [pair for pair in todo if pair.task not in results])
    wanted = _paths(results.values())
    aliases.refuse_same_folders(source, target, set(map(posixpath.dirname, wanted)) - folders)
    _copy_markers(copier, todo)
    problems = tracked(
        target, lambda pair: _copy_until_settled(copier, pair, results[pair.task], wanted), todo, progress
    )
    for pair, some in zip(todo, problems, strict=True):
        failures += [CopyFailure(task=pair.task, **problem._asdict()) for problem in some]
    _start_recall(source, [one.url for one in failures if one.kind == "tape"])
    return CopiedFiles(
        tasks=len(pairs),
        changed=sum(bool(pair.new_records or pair.new_markers) for pair in todo),
        files=len(copier.by_servers) + len(copier.streamed),
        bytes=sum(copier.by_servers) + sum(copier.streamed),
        third_party=len(copier.by_servers),
        failures=tuple(failures),
        set_aside=tuple(sorted(copier.set_aside)),
        spared=tuple(pair.task for pair in pairs if pair.task in spared),
        outside=tuple(sorted({path for path in inputs if path.startswith(f"{source.root}/")})),
    )


def copy_seeds_and_inputs(source: Store, workflow: Workflow, storage: str) -> list[CopyFailure]:
    """Only the seeds and the inputs, so that a run on `storage` makes the same results anew."""
    return _copy_seeds_and_inputs(_copier(source, storage, ""), set(input_sources(workflow)))


def _copier(source: Store, storage: str, manifest: str) -> FileCopier:
    source = source.waiting(_PATIENCE)
    target = replace(source, root=storage, manifest=manifest, seen=SeenEntries())
    if target.url(names.ROOT) == source.url(names.ROOT):
        raise UsageError(f"{target.url(names.ROOT)} is the campaign's own manifest", "Name another storage.")
    if storage.startswith(f"{source.root}/"):
        raise UsageError(f"{storage} lies inside the campaign's own storage", "Name a folder outside it.")
    return FileCopier(source, target)


def _output_folders(workflow: Workflow) -> set[str]:
    return {
        posixpath.dirname(path)
        for series in workflow.series
        for output in series.outputs
        for path in workflow.render(series, output.to)
    }


def _copy_markers(copier: FileCopier, pairs: Sequence[Pair]) -> None:
    markers = [pair.history().path(name) for pair in pairs for name in pair.new_markers]
    copier.target.map(lambda path: copy_marker(copier, path), markers)


def _copy_until_settled(
    copier: FileCopier, pair: Pair, result: Original | Problem | None, wanted: Container[str]
) -> list[Problem]:
    """Copy a task. Jobs may change it meanwhile, so damage counts only if it shows twice, unchanged."""
    problems, looked_again = copy_task(copier, pair, result, wanted), False
    while any(problem.kind in DAMAGE for problem in problems):
        now = Pair(pair.task, _entries_of(copier.source, pair.task), _entries_of(copier.target, pair.task))
        if looked_again and now.source == pair.source:
            break
        pair, looked_again = now, True
        _copy_markers(copier, [pair])
        problems = copy_task(copier, pair, _result(copier.source, pair), wanted)
    return problems


def _entries_of(store: Store, task: str) -> dict[str, int]:
    folder, leaf = names.locate(task)
    return {
        name: size for name, size in list_starting(store, folder, f"{leaf}~").items() if name.count("~") > 1
    }


def _entries(store: Store) -> dict[str, dict[str, int]]:
    """The manifest's entries with their sizes, by task."""
    found: dict[str, dict[str, int]] = {}
    for folder, sizes in list_task_folders(store).items():
        for name, size in sizes.items():
            if name.count("~") > 1 and size != FOLDER:
                found.setdefault(names.task_at(folder, name.partition("~")[0]), {})[name] = size
    return found


def _diverged(target: Store, what: str) -> UsageError:
    return UsageError(
        f"{target.root} has {what} that the source does not know: it is another campaign, or was used since",
        "Name a new folder. Nothing was changed.",
    )


def _results(source: Store, pairs: Sequence[Pair]) -> dict[str, Original | Problem | None]:
    return dict(source.map(lambda pair: (pair.task, _result(source, pair)), pairs))


def _paths(results: Iterable[Original | Problem | None]) -> set[str]:
    return {file.path for result in results if isinstance(result, Original) for file in result.files}


def _result(source: Store, pair: Pair) -> Original | Problem | None:
    """The task's result at the source, without what was dropped on either side."""
    removals = pair.history(pair.target, pair.source).removals
    return result_of(source, pair.history(pair.source)._replace(removals=removals))


def _copy_seeds_and_inputs(copier: FileCopier, inputs: set[str]) -> list[CopyFailure]:
    source, target = copier.source, copier.target
    wanted, there = ledger.entries(source), ledger.entries(target)
    if there.keys() - wanted.keys():
        raise _diverged(target, "seeds")
    for place in sorted(wanted.keys() - there.keys()):
        copy_entry(copier, wanted[place])
    files = dict(_input_files(source, inputs))
    problems = source.map(lambda path: _copy_input(copier, path, files[path]), files)
    return [CopyFailure(task="", **problem._asdict()) for problem in problems if problem]


def _input_files(store: Store, inputs: set[str]) -> Iterator[tuple[str, int]]:
    """Those below the storage, with their sizes."""
    relative = {path.removeprefix(f"{store.root}/") for path in inputs}
    paths = sorted(urls.relative_path(path) for path in relative if not urls.is_absolute(path))
    for path, size in zip(paths, store.map(store.size, paths), strict=True):
        if size == FOLDER:
            files = walk_input(store, path).items()
            yield from (
                (posixpath.join(path, rest), one.size) for rest, one in files if names.MARK not in rest
            )
        elif size is not None:
            yield path, size


def input_sources(workflow: Workflow) -> Iterator[str]:
    workflow = at_full_count(workflow)
    for series in workflow.series:
        shared = all(workflow.is_shared(series, declared) for declared in series.group.inputs)
        for task in [next(iter(series))] if shared and len(series) else series:
            yield from (path for item in workflow.inputs(task) for path in item.sources)
        if series.source == "files":
            yield from (path for task in series for path in workflow.listed_files(task))


def _copy_input(copier: FileCopier, path: str, size: int) -> Problem | None:
    try:
        content = transfer.Content(size, transfer.checksum(copier.source, path, size))
        if copier.holds(path, content) and (
            size > SMALL or copier.target.read(path) == copier.source.read(path)
        ):
            return None
        if not (copier.renames and copier.try_rename(copier.upload(path, path, content), path)):
            copier.put_openly(path, path, content)
    except StorageError as error:
        return copier.problem(error, path)
    return None


def _copy_own_files(copier: FileCopier, folder: str) -> list[CopyFailure]:
    """Software and descriptions. The descriptions go last, after the files that they name.

    One that is shorter than its name says is what a dead upload left, and no loss.
    """
    source, target = copier.source, copier.target
    there = {one.path: one.label for one in checksummed.listed(target, folder) if one.is_whole(target)}
    labels, damaged = set(there.values()), {}
    for one in sorted(checksummed.listed(source, folder), key=lambda one: one.label[0].isdigit()):
        if one.path not in there and one.stored_size == one.content.size:
            try:
                copier.put(one.path, one.path, one.content)
                labels.add(one.label)
            except StorageError as error:
                damaged[one.label] = copier.problem(error, one.path)
    return [CopyFailure(task="", **damaged[label]._asdict()) for label in damaged if label not in labels]


def _start_recall(store: Store, addresses: Sequence[str]) -> None:
    """Ask for files on tape to be brought to disk, for the next `copy`."""
    for start in range(0, len(addresses), 500):
        with suppress(StorageError):
            store.backend(addresses[start]).recall(addresses[start : start + 500])
