"""Removes a whole campaign from its storage: the files that its records name, and then the manifest."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from srmflow.campaign.model import Campaign
from srmflow.errors import SchedulerError, UsageError
from srmflow.maintenance.clean import find_debris, targets_of
from srmflow.maintenance.recorded import read_task_records
from srmflow.manifest import names
from srmflow.manifest.history import list_all
from srmflow.monitoring.task_states import observe
from srmflow.planning.access import Progress, silent
from srmflow.planning.tracking import tracked
from srmflow.storage import transfer, urls
from srmflow.storage.store import Store, in_manifest
from srmflow.tasks import ledger
from srmflow.tasks.series import natural
from srmflow.tasks.spec import Spec
from srmflow.tasks.workflow import Workflow


@dataclass(frozen=True, kw_only=True)
class Removal:
    """What belongs to a campaign. Files are given by their paths below the storage, with their sizes."""

    outputs: dict[str, int]
    """With those that were retired or set aside, and the uploads of dead attempts."""
    manifest: dict[str, int]
    kept: dict[str, int]
    """Files at or beside the campaign's paths whose bytes no record names."""
    adopted: int
    """How many of the outputs srmflow did not make."""


def outline(store: Store) -> Campaign:
    """For a storage with no description: enough to find the jobs of the campaign that it belongs to."""
    spec = Spec(ledger.load(store).owner or "the campaign", store.root, ())
    return Campaign(Path(os.devnull), spec, {}, Path(os.devnull))


def refuse_if_at_work(campaign: Campaign, *, force: bool = False) -> None:
    """`force` is the user's word for a scheduler that does not answer."""
    activity, name = observe(campaign), campaign.spec.name
    if activity.live or activity.jobs:
        where = f"in the queue, as {activity.queued.label}" if activity.queued else "running"
        raise UsageError(f"{name} is still {where}", "Let it end, or end it with `srmflow cancel`.")
    if activity.scheduler_error and not force:
        raise SchedulerError(
            f"jobs of {name} may be running: {activity.scheduler_error}", "If none is, pass --force."
        )


def find_all(store: Store, workflow: Workflow | None, progress: Progress = silent) -> Removal:
    """Changes nothing. A file counts as recorded only if its size and checksum are those of a record."""
    owner = ledger.load(store).owner
    if workflow and owner not in ("", workflow.spec.name, workflow.spec.renamed_from):
        raise UsageError(f"{store.root} also holds the campaign {owner!r}", "Remove it with that one's file.")
    recorded: dict[str, set[transfer.Content]] = defaultdict(set)
    uploads, adopted = set(), set()
    for stored in read_task_records(store, list_all(store), progress):
        stored.refuse_newer(store)
        for file in (file for record in stored.records.values() for file in record.files):
            recorded[file.path].add(transfer.Content(file.size, file.adler32))
            uploads.add(file.upload)
            adopted.update([] if file.upload else [file.path])
    finals = [path for path in recorded if not in_manifest(path)]
    targets = set(targets_of(workflow))
    outputs, suspects = {}, {path: path for path in finals}
    for one in find_debris(store, {*finals, *targets}):
        is_beside_ours = one.final in recorded or not targets.isdisjoint(names.holders(one.final))
        if one.kind == "upload" and (is_beside_ours or one.path in uploads):
            outputs[one.path] = one.size
        elif is_beside_ours:
            suspects[one.path] = one.final
    outputs.update(_sizes(store, [path for path in uploads if path and path not in outputs]))
    standing = _sizes(store, suspects)
    verdicts = tracked(
        store,
        lambda path: _is_one_of(store, path, standing[path], recorded[suspects[path]]),
        list(standing),
        progress,
    )
    kept: dict[str, int] = {}
    for path, is_ours in zip(standing, verdicts, strict=True):
        (outputs if is_ours else kept)[path] = standing[path]
    manifest: dict[str, int] = {}
    for name, entry in store.walk(names.ROOT).items():
        is_ours = "~" in name or name.startswith("_partial/") or "/_probe-" in name
        (manifest if is_ours else kept)[f"{names.ROOT}/{name}"] = entry.size
    outputs = {path: size for path, size in sorted(outputs.items()) if not in_manifest(path)}
    kept = {path: size for path, size in sorted(kept.items()) if path not in manifest}
    return Removal(outputs=outputs, manifest=manifest, kept=kept, adopted=len(adopted & outputs.keys()))


def _sizes(store: Store, paths: Iterable[str]) -> dict[str, int]:
    """Of those that are there."""
    folders: dict[str, list[str]] = defaultdict(list)
    for path in paths:
        folders[posixpath.dirname(path)].append(path)
    found = store.map(lambda folder: store.sizes_in(folder, folders[folder]), folders)
    return {
        path: sizes[path]
        for some, sizes in zip(folders.values(), found, strict=True)
        for path in some
        if path in sizes
    }


def _is_one_of(store: Store, path: str, size: int, contents: set[transfer.Content]) -> bool:
    """Where the server has no checksums, the size decides."""
    fitting = {content.adler32 for content in contents if content.size == size}
    return bool(fitting) and transfer.server_checksum(store, path) in (None, *fitting)


def remove_all(store: Store, found: Removal, progress: Progress = silent) -> None:
    """An interruption leaves the records of all that is left, and the seeds of all those records."""
    ours = [path for path in found.manifest if path.startswith(f"{names.ROOT}/_")]
    seeds = [path for path in ours if path.startswith(f"{ledger.FOLDER}/")]
    for wave in (found.outputs, found.manifest.keys() - ours, set(ours) - set(seeds)):
        tracked(store, store.remove, list(wave), progress)
    for path in sorted(seeds, key=natural, reverse=True):
        store.remove(path)
    _remove_empty_folders(store, [*found.outputs, *found.manifest])


def _remove_empty_folders(store: Store, paths: Iterable[str]) -> None:
    """Only on a file system: some grid servers remove a folder with all that is in it."""
    folders = {folder for path in paths for folder in list(names.holders(path))[1:]}
    for folder in sorted(folders, reverse=True):
        if urls.is_local(url := store.url(folder)):
            with suppress(OSError):
                Path(url).rmdir()
