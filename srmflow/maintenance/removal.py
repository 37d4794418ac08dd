"""Removes a whole campaign from its storage: the files that its records name, and then the manifest."""

import os
import posixpath
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from srmflow.errors import SchedulerError, UsageError
from srmflow.maintenance.clean import find_debris, targets_of
from srmflow.maintenance.recorded import (
    TaskRecords,
    read_task_records,
    recorded_at,
    refuse_newer_formats,
    sizes_of,
)
from srmflow.manifest import names
from srmflow.manifest.delete_guard import Cleared, DeleteGuard, FileToDelete, Kept, Recorded
from srmflow.manifest.history import list_all
from srmflow.manifest.names import PROBE
from srmflow.planning.access import SEEN, Progress, silent
from srmflow.planning.submitters import submitters
from srmflow.planning.tracking import tracked
from srmflow.storage import urls
from srmflow.storage.store import Store, in_manifest
from srmflow.tasks import ledger
from srmflow.tasks.series import natural
from srmflow.tasks.workflow import Workflow
from srmflow.worker.parking import Parking


@dataclass(frozen=True, kw_only=True)
class CampaignFiles:
    """What belongs to a campaign. Files are given by their paths below the storage, with their sizes."""

    outputs: dict[str, int]
    """With those that were retired or set aside, the uploads of dead attempts, and parked ones by URL."""
    manifest: dict[str, int]
    kept: dict[str, int]
    """Files at or beside the campaign's paths whose bytes no record names."""
    adopted: int
    """How many of the outputs srmflow did not make."""
    kept_adopted: dict[str, int]
    """Adopted files, unless they were asked for. Their records stay too, and so do those of the next."""
    kept_unverified: dict[str, int]
    """Files that are only on tape, on a server without checksums."""
    _cleared: Mapping[str, Cleared] = field(repr=False)
    _folders: set[str] = field(repr=False)
    """Those of the campaign's paths, also where the files were dropped or cleaned away earlier."""


def find_all(
    guard: DeleteGuard, workflow: Workflow | None, progress: Progress = silent, *, wrap_has_ended: bool
) -> CampaignFiles:
    """Find all that belongs to the campaign, and change nothing. A file must have a record's bytes."""
    store = guard.store
    owner = ledger.load(store).owner
    if workflow and owner not in ("", workflow.spec.name, workflow.spec.renamed_from):
        raise UsageError(f"{store.root} also holds the campaign {owner!r}", "Remove it with that one's file.")
    guard.refuse_if_at_work()
    recorded_tasks = read_task_records(store, list_all(store), progress)
    refuse_newer_formats(store, recorded_tasks)
    if not wrap_has_ended:
        _refuse_if_wrapped(store, recorded_tasks)
    recorded = {path: some for path, some in recorded_at(recorded_tasks).items() if not in_manifest(path)}
    targets = {path for path in targets_of(workflow) if not in_manifest(path)}
    candidates = sorted(_outputs(store, workflow, recorded, targets), key=lambda one: one.path)
    rulings = list(zip(candidates, tracked(store, guard.screen, candidates, progress), strict=True))
    outputs = [ruling for _, ruling in rulings if isinstance(ruling, Cleared)]
    kept = {why: {one.path: one.size for one, ruling in rulings if ruling is why} for why in Kept}
    spared = [one for one, ruling in rulings if ruling in (Kept.ADOPTED, Kept.UNVERIFIED)]
    tokens = _tokens_of(recorded_tasks, spared)
    manifest = []
    for name, entry in store.walk(names.ROOT).items():
        path = f"{names.ROOT}/{name}"
        if not ("~" in name or name.startswith("_partial/") or PROBE in name):
            kept[Kept.UNRECORDED][path] = entry.size
        elif not (tokens and (path.startswith(f"{ledger.FOLDER}/") or tokens.intersection(name.split("~")))):
            ruling = guard.screen(FileToDelete(path, entry.size, unrecorded_too=True, in_use=True))
            manifest += [ruling] if isinstance(ruling, Cleared) else []
    return CampaignFiles(
        outputs={file.path: file.size for file in outputs},
        manifest={file.path: file.size for file in manifest},
        kept=dict(sorted(kept[Kept.UNRECORDED].items())),
        adopted=sum(file.adopted for file in outputs),
        kept_adopted=kept[Kept.ADOPTED],
        kept_unverified=kept[Kept.UNVERIFIED],
        _cleared={file.path: file for file in (*outputs, *manifest)},
        _folders=set(map(posixpath.dirname, (*recorded, *targets, *(file.path for file in outputs)))),
    )


def _refuse_if_wrapped(store: Store, recorded_tasks: Iterable[TaskRecords]) -> None:
    """No scheduler can be asked about the jobs of `wrap`, and one that waits in a queue leaves no trace."""
    if any(record.about["by_wrap"] for stored in recorded_tasks for record in stored.records.values()):
        raise SchedulerError(
            f"jobs of your own submit file store results at {store.root}, and some may still be running",
            "Let them end or remove them, and then pass --force.",
        )


def _outputs(
    store: Store, workflow: Workflow | None, recorded: Mapping[str, Sequence[Recorded]], targets: set[str]
) -> Iterator[FileToDelete]:
    """The files at and beside the campaign's paths. Those below `_srmflow/` go with the manifest."""
    uploads = {one.file.upload: path for path, some in recorded.items() for one in some if one.file.upload}
    asides: dict[str, str] = {}
    if workflow is not None and (parking := Parking.of(store, workflow.spec)):
        for _, url, entry in parking.files():
            yield FileToDelete(url, entry.size, unrecorded_too=True, in_use=True)
    for one in find_debris(store, {*recorded, *targets}):
        if one.final in recorded or not targets.isdisjoint(names.holders(one.final)):
            (uploads if one.kind == "upload" else asides).setdefault(one.path, one.final)
    finals = {path: path for path in recorded} | asides | uploads
    for path, size in sizes_of(store, finals).items():
        yield FileToDelete(
            path, size, recorded.get(finals[path], ()), unrecorded_too=path in uploads, in_use=True
        )


def _tokens_of(recorded_tasks: Iterable[TaskRecords], spared: Iterable[FileToDelete]) -> set[str]:
    """The records that a later `clean --all` needs, to know these files."""
    files = {
        one.file for candidate in spared for one in candidate.recorded if one.file.size == candidate.size
    }
    return {
        name.token
        for stored in recorded_tasks
        for name, record in stored.records.items()
        if not files.isdisjoint(record.files)
    }


def remove_all(guard: DeleteGuard, found: CampaignFiles, progress: Progress = silent) -> None:
    """Delete it all. An interruption leaves the records of all that is left, and their seeds."""
    ours = {path for path in found.manifest if path.startswith(f"{names.ROOT}/_")}
    seeds = sorted((path for path in ours if path.startswith(f"{ledger.FOLDER}/")), key=natural, reverse=True)
    waves = [found.outputs, found.manifest.keys() - ours, ours.difference(seeds), *([path] for path in seeds)]
    others = submitters(guard.store)
    guard.delete(*([found._cleared[path] for path in wave] for wave in waves), progress=progress)
    for submitter in others:
        _forget_entries(Path(submitter.state_dir, submitter.name, SEEN))
    _remove_empty_folders(guard.store, found._folders)


def _forget_entries(folder: Path) -> None:
    """Delete what a state folder remembers of the manifest, which would otherwise count as lost.

    The storage named the folder, so only files with the names that srmflow gives them there are removed.
    """
    with suppress(OSError):
        for file in folder.glob("[0-9a-f]" * 24):
            file.unlink()


def _remove_empty_folders(store: Store, folders: Iterable[str]) -> None:
    """Remove what is empty of these folders, of those above them, and of the manifest's.

    Only on a file system: some grid servers remove a folder with all it holds.
    """
    places = [
        store.url(path)
        for folder in folders
        if folder and not urls.is_absolute(folder)
        for path in names.holders(f"{folder}/")
    ]
    if urls.is_local(manifest := store.url(names.ROOT)):
        places += [folder for folder, _, _ in os.walk(manifest)]
    for place in sorted(set(filter(urls.is_local, places)), reverse=True):
        with suppress(OSError):
            os.rmdir(place)
