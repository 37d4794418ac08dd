"""`clean`, which deletes leftovers, and `clean --all`, which removes the campaign."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from srmflow.errors import UsageError
from srmflow.maintenance import clean as leftovers
from srmflow.maintenance import pruning, removal
from srmflow.operations.context import Context
from srmflow.operations.result import Result
from srmflow.render.text import count
from srmflow.tasks.durations import seconds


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
    """How many files were spared as `young`, `in_use` and `set_aside`."""
    plans: list[Path]
    _found: leftovers.Cleaning = field(repr=False)

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in super().to_json().items() if name != "plans" or value}


@dataclass(frozen=True, kw_only=True)
class Removal(Result, removal.Removal):
    """What `clean --all` deleted, or would delete."""

    _NOT_IN_JSON = ("outputs", "manifest", "kept", "adopted")
    deleted: bool
    files: list[StoredFile]
    bytes: int
    strangers: list[str]


def clean(context: Context, *, yes: bool, older_than: str, set_aside: bool, force: bool) -> Cleaning:
    age = _seconds(older_than)
    plans: list[Path] = []
    with context.site(described=False) as (store, workflow, campaign), context.progress("Clean") as progress:
        found = leftovers.find_leftovers(
            store, workflow, age, set_aside=set_aside, force=force, progress=progress
        )
        if campaign is not None and workflow is not None:
            plans, kept_plans = pruning.old_plans(campaign, age)
            pruning.add_leftovers(found, store, workflow, kept_plans, age, set_aside=set_aside)
        if yes:
            leftovers.remove(store, found.chosen, progress)
            pruning.remove_plans(plans)
    return Cleaning(
        deleted=yes,
        files=[StoredFile(store.url(one.path), one.kind, one.size) for one in found.chosen],
        bytes=sum(one.size for one in found.chosen),
        kept={"young": len(found.young), "in_use": len(found.in_use), "set_aside": len(found.set_aside)},
        plans=plans,
        _found=found,
        warnings=context.warnings,
    )


def remove(context: Context, *, yes: bool, force: bool) -> Removal:
    with context.site() as (store, workflow, campaign), context.progress("Clean") as progress:
        removal.refuse_if_at_work(campaign or removal.outline(store), force=force)
        found = removal.find_all(store, workflow, progress)
        if yes:
            removal.remove_all(store, found, progress)
    if found.adopted and not yes:
        context.warn(f"among them is what `adopt` recorded: {count(found.adopted, 'file')}")
    files = [StoredFile(store.url(path), "output", size) for path, size in found.outputs.items()]
    files += [StoredFile(store.url(path), "manifest", size) for path, size in found.manifest.items()]
    return Removal(
        **vars(found),
        deleted=yes,
        files=files,
        bytes=sum(file.size for file in files),
        strangers=list(map(store.url, found.kept)),
        warnings=context.warnings,
    )


def _seconds(text: str) -> float:
    try:
        age = seconds(text)
    except ValueError as error:
        raise UsageError(f"--older-than: {error}", "Write it like 12h or 30d.") from None
    if age and text.strip().replace(".", "").isdecimal():  # meant as days, it would delete too much
        raise UsageError(f"--older-than {text} has no unit", f"Write {text.strip()}d or {text.strip()}h.")
    return age
