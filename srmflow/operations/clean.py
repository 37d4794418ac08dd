"""`clean`, which deletes leftovers, and `clean --all`, which removes the campaign."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from srmflow.errors import UsageError
from srmflow.maintenance import clean as leftovers
from srmflow.maintenance import pruning, removal, unfinished_uploads
from srmflow.maintenance.at_work import refuse_if_at_work
from srmflow.manifest.delete_guard import DeleteGuard, kinds_named
from srmflow.operations.context import Context
from srmflow.operations.result import Result
from srmflow.render.text import count, some
from srmflow.storage.backend import UnfinishedUpload
from srmflow.tasks.durations import seconds

_SPARED = ("young", "in_use", "set_aside", "retired", "adopted", "parked")


class StoredFile(NamedTuple):
    url: str
    kind: str
    size: int


@dataclass(frozen=True, kw_only=True)
class Cleaning(Result):
    """What `clean` deleted, or would delete."""

    deleted: bool
    files: list[StoredFile]
    bytes: int
    kept: dict[str, int]
    """How many files were spared as `young`, `in_use`, `set_aside`, `retired`, `adopted` and `parked`."""
    plans: list[Path]
    _found: leftovers.Leftovers = field(repr=False)

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in super().to_json().items() if name != "plans" or value}


@dataclass(frozen=True, kw_only=True)
class Removal(Result, removal.CampaignFiles):
    """What `clean --all` deleted, or would delete."""

    _NOT_IN_JSON = ("outputs", "manifest", "kept", "adopted", "kept_adopted", "kept_unverified")
    deleted: bool
    files: list[StoredFile]
    bytes: int
    strangers: list[str]


def clean(
    context: Context,
    *,
    yes: bool,
    older_than: str,
    set_aside: bool,
    force: bool,
    retired: bool = False,
    adopted: bool = False,
) -> Cleaning:
    age = _seconds(older_than)
    plans: list[Path] = []
    with context.open_records(described=False) as opened, context.progress("Clean") as progress:
        store, workflow, campaign = opened
        guard = DeleteGuard(
            store, kinds_named(adopted=adopted), partial(refuse_if_at_work, *opened, force=force)
        )
        found = leftovers.find_leftovers(
            guard, workflow, age, set_aside=set_aside, retired=retired, force=force, progress=progress
        )
        if campaign is not None and workflow is not None:
            plans, kept_plans = pruning.old_plans(campaign, age)
            pruning.add_leftovers(found, workflow, kept_plans, age, set_aside=set_aside)
        parts = unfinished_uploads.find_unfinished(store, max(age, unfinished_uploads.SAFE_AGE))
        if yes:
            leftovers.remove(found, progress)
            unfinished_uploads.abort(store, parts)
            pruning.remove_plans(plans)
    return Cleaning(
        deleted=yes,
        files=[StoredFile(store.url(one.path), one.kind, one.size) for one in found.chosen]
        + _as_files(parts),
        bytes=sum(one.size for one in found.chosen),
        kept={why: len(getattr(found, why)) for why in _SPARED},
        plans=plans,
        _found=found,
        warnings=context.warnings,
    )


def remove(context: Context, *, yes: bool, force: bool, adopted: bool = False) -> Removal:
    with context.open_records() as opened, context.progress("Clean") as progress:
        store, workflow, _ = opened
        guard = DeleteGuard(
            store, kinds_named(adopted=adopted), partial(refuse_if_at_work, *opened, force=force)
        )
        found = removal.find_all(guard, workflow, progress)
        parts = unfinished_uploads.find_unfinished(store, unfinished_uploads.SAFE_AGE)
        if yes:
            removal.remove_all(guard, found, progress)
            unfinished_uploads.abort(store, parts)
    if found.kept_adopted:
        context.warn(
            f"kept {count(len(found.kept_adopted), 'adopted file')} with their records, as they cannot "
            f"be made again: {some(list(found.kept_adopted), 3)}. --adopted deletes them too."
        )
    if found.kept_unverified:
        context.warn(
            f"kept {count(len(found.kept_unverified), 'file')} with their records, as they are only on "
            f"tape, with no checksum: {some(list(found.kept_unverified), 3)}. Recall them and try again."
        )
    files = [StoredFile(store.url(path), "output", size) for path, size in found.outputs.items()]
    files += [StoredFile(store.url(path), "manifest", size) for path, size in found.manifest.items()]
    return Removal(
        **vars(found),
        deleted=yes,
        files=files + _as_files(parts),
        bytes=sum(file.size for file in files),
        strangers=list(map(store.url, found.kept)),
        warnings=context.warnings,
    )


def _as_files(parts: list[UnfinishedUpload]) -> list[StoredFile]:
    """Unfinished uploads as files of size 0, since S3 does not tell their size."""
    return [StoredFile(one.url, "parts", 0) for one in parts]


def _seconds(text: str) -> float:
    try:
        age = seconds(text)
    except ValueError as error:
        raise UsageError(f"--older-than: {error}", "Write it like 12h or 30d.") from None
    if age and text.strip().replace(".", "").isdecimal():  # meant as days, it would delete too much
        raise UsageError(f"--older-than {text} has no unit", f"Write {text.strip()}d or {text.strip()}h.")
    return age
