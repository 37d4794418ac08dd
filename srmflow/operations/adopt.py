from collections import Counter
from collections.abc import Iterator

from srmflow.maintenance.adoption import adopt as adoption
from srmflow.operations.base import Context, Result
from srmflow.render.text import by_kind

_SHOWN = 20
"""Events of each kind. `--json` has them all."""


class Adoption(Result, adoption.AdoptedEvents):
    """The old events that were found, and what became of them."""

    dry_run: bool


def adopt(context: Context, *, trust: bool, dry_run: bool, keep_outliers: bool) -> Adoption:
    campaign = context.runnable()
    with context.progress("Adopting") as progress:
        found = adoption.adopt(
            campaign, trust=trust, dry_run=dry_run, keep_outliers=keep_outliers, progress=progress
        )
    if found.adopted and not all(group.is_events for group in campaign.spec.groups):
        context.warn("Steps are not adopted: nothing shows which events their old files were made from.")
    return Adoption(
        **vars(found),
        dry_run=dry_run,
        warnings=context.warnings,
        exit_status=0 if found.matched else 1,
        _text="\n".join(_lines(found, dry_run)),
        _hints=list(_hints(found)),
    )


def _lines(found: adoption.AdoptedEvents, dry_run: bool) -> Iterator[str]:
    kinds: Counter[str] = Counter()
    for task, kind, url, detail in found.left_out:
        kinds[kind] += 1
        if kinds[kind] <= _SHOWN:
            yield f"{task}: {kind}: {url} ({detail})"
    parts = [f"{len(found.adopted):,} {'would be adopted' if dry_run else 'adopted'}"]
    if found.recorded:
        parts.append(f"{found.recorded:,} on record already")
    if kinds:
        parts.append(f"{kinds.total():,} left out ({by_kind(kinds)})")
    yield f"{found.matched:,} of {found.total:,} matched: {', '.join(parts)}."


def _hints(found: adoption.AdoptedEvents) -> Iterator[str]:
    if found.expected:
        yield f"Expected a file such as {found.expected}"
        yield f"but found, for example, {found.found}" if found.found else "but found no file near it."
        yield "Compare `storage` and [events.outputs] with where the old script put its files."
    if any(flaw.kind == "outlier" for flaw in found.left_out):
        yield "If the sizes are right, run it again with --keep-outliers."
    if found.left_out:
        yield "The next run moves what was left out to hidden names, and computes those events again."
