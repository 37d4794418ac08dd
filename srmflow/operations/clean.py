"""`clean`, which deletes leftovers, and `clean --all`, which removes the campaign."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from srmflow.errors import UsageError
from srmflow.maintenance import clean as leftovers
from srmflow.maintenance import pruning, removal, unfinished_uploads
from srmflow.maintenance.at_work import refuse_if_at_work
from srmflow.manifest.delete_guard import DeleteGuard, kinds_named
from srmflow.operations.base import ONLY_SHOWN, Context, Result
from srmflow.render.text import count, size, some
from srmflow.storage.backend import UnfinishedUpload
from srmflow.tasks.durations import seconds

_SPARED = {
    "young": "as too young: see --older-than",
    "in_use": "that a running job may need. If none runs, pass --force",
    "set_aside": "that were moved to hidden names: see --set-aside, or --redone after a `redo`",
    "redone": "of tasks that you redid: see --redone",
    "parked": "of parked results, which the next run stores",
    "adopted": "that `adopt` recorded: see --adopted",
}


class StoredFile(NamedTuple):
    url: str
    kind: str
    size: int


class Cleaning(Result):
    """What `clean` deleted, or would delete."""

    deleted: bool
    files: list[StoredFile]
    bytes: int
    kept: dict[str, int]
    """How many files were spared as `young`, `in_use`, `set_aside`, `redone`, `adopted` and `parked`."""
    plans: list[Path]

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in super().to_json().items() if name != "plans" or value}


class Removal(Result, removal.CampaignFiles):
    """What `clean --all` deleted, or would delete."""

    _NOT_IN_JSON = ("warnings", "outputs", "manifest", "kept", "adopted", "kept_adopted", "kept_unverified")
    deleted: bool
    files: list[StoredFile]
    bytes: int
    strangers: list[str]


def clean(
    context: Context,
    older_than: str,
    *,
    yes: bool,
    set_aside: bool,
    redone: bool,
    adopted: bool,
    force: bool,
) -> Cleaning:
    age = _seconds(older_than)
    plans: list[Path] = []
    with context.open_records(described=False) as opened, context.progress("Clean") as progress:
        store, workflow, campaign = opened
        guard = DeleteGuard(
            store, kinds_named(adopted=adopted), partial(refuse_if_at_work, *opened, force=force)
        )
        found = leftovers.find_leftovers(
            guard, workflow, age, set_aside=set_aside, redone=redone, force=force, progress=progress
        )
        if campaign is not None and workflow is not None:
            plans, kept_plans = pruning.old_plans(campaign, age)
            pruning.add_leftovers(found, workflow, kept_plans, age, set_aside=set_aside)
        parts = unfinished_uploads.find_unfinished(store, max(age, unfinished_uploads.SAFE_AGE))
        if yes:
            leftovers.remove(found, progress)
            unfinished_uploads.abort(store, parts)
            pruning.remove_plans(plans)
    files = [StoredFile(store.url(one.path), one.kind, one.size) for one in found.chosen]
    spared = {why: getattr(found, why) for why in _SPARED}
    hints = [f"Kept {_amount(kept)} {_SPARED[why]}." for why, kept in spared.items() if kept]
    if (files or plans or parts) and not yes:
        hints.append(ONLY_SHOWN)
    return Cleaning(
        deleted=yes,
        files=files + _as_files(parts),
        bytes=sum(one.size for one in files),
        kept={why: len(kept) for why, kept in spared.items()},
        plans=plans,
        warnings=context.warnings,
        _text="\n".join(_lines("Deleted" if yes else "Would delete", files, parts, plans)),
        _hints=hints,
    )


def _lines(
    verb: str, files: list[StoredFile], parts: list[UnfinishedUpload], plans: list[Path]
) -> Iterator[str]:
    yield from (f"{file.url} ({size(file.size)})" for file in files)
    if urls := [one.url for one in parts]:
        yield f"{verb} the parts of {count(len(urls), 'broken upload')}: {some(urls, 3)}"
    if plans:
        yield f"{verb} {count(len(plans), 'old plan')} in {plans[0].parent}, logs included."
    if files:
        yield f"{verb} {_amount(files)}."
    if not (files or parts or plans):
        yield "There is nothing to delete."


def _amount(files: Sequence[leftovers.Leftover | StoredFile]) -> str:
    return f"{count(len(files), 'file')} ({size(sum(one.size for one in files))})"


def remove(context: Context, *, yes: bool, force: bool, adopted: bool) -> Removal:
    with context.open_records() as opened, context.progress("Clean") as progress:
        store, workflow, _ = opened
        guard = DeleteGuard(
            store, kinds_named(adopted=adopted), partial(refuse_if_at_work, *opened, force=force)
        )
        found = removal.find_all(guard, workflow, progress, wrap_has_ended=force or not yes)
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
    files = [StoredFile(store.url(path), "output", length) for path, length in found.outputs.items()]
    lines = [f"{file.url} ({size(file.size)})" for file in files]
    files += [StoredFile(store.url(path), "manifest", length) for path, length in found.manifest.items()]
    files += _as_files(parts)
    total, strangers = sum(file.size for file in files), list(map(store.url, found.kept))
    lines.append(
        f"{'Deleted' if yes else 'Would delete'} {count(len(found.outputs), 'file')} "
        f"and the {len(found.manifest):,} of the manifest ({size(total)})."
    )
    hints = [f"Kept what no record names: {some(strangers, 3)}"] if strangers else []
    if files and not yes:
        hints.append(f"{ONLY_SHOWN} That cannot be undone.")
    return Removal(
        **vars(found),
        deleted=yes,
        files=files,
        bytes=total,
        strangers=strangers,
        warnings=context.warnings,
        _text="\n".join(lines) if files else "There is nothing to delete.",
        _hints=hints,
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
