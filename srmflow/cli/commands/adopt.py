from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer

from srmflow.cli import options, terminal
from srmflow.operations.context import Context
from srmflow.operations.result import Result

if TYPE_CHECKING:
    from srmflow.operations.adopt import Adoption

_SHOWN = 20
"""Events of each kind. `--json` has them all."""


@options.command(connections=True)
def adopt(
    context: Context,
    trust: Annotated[
        bool, typer.Option("--trust", help="Take the files as they are, without running `validate`.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Judge the files, but record nothing.")] = False,
    keep_outliers: Annotated[
        bool, typer.Option("--keep-outliers", help="Do not leave a file out for its unusual size.")
    ] = False,
) -> Result:
    """Record the events that an older script left on the storage.

    No file is moved or changed. If it is interrupted, run it again. Exits with 1 if no file matches.

    \b
    srmflow adopt --dry-run
    srmflow adopt
    srmflow adopt --trust
    """
    from srmflow.operations.adopt import adopt

    result = adopt(context, trust=trust, dry_run=dry_run, keep_outliers=keep_outliers)
    _show(result, dry_run)
    terminal.tell(*_notes(result))
    return result


def _show(result: "Adoption", dry_run: bool) -> None:
    kinds: Counter[str] = Counter()
    for task, kind, url, detail in result.left_out:
        kinds[kind] += 1
        if kinds[kind] <= _SHOWN:
            terminal.say(f"{task}: {kind}: {url} ({detail})")
    parts = [f"{len(result.adopted):,} {'would be adopted' if dry_run else 'adopted'}"]
    if result.recorded:
        parts.append(f"{result.recorded:,} on record already")
    if kinds:
        parts.append(
            f"{kinds.total():,} left out ({', '.join(f'{n:,} {kind}' for kind, n in kinds.items())})"
        )
    terminal.say(f"{result.matched:,} of {result.total:,} matched: {', '.join(parts)}.")


def _notes(result: "Adoption") -> list[str]:
    notes = []
    if result.expected:
        notes.append(f"Expected a file such as {result.expected}")
        notes.append(
            f"but found, for example, {result.found}" if result.found else "but found no file near it."
        )
        notes.append("Compare `storage` and [events.outputs] with where the old script put its files.")
    if any(flaw.kind == "outlier" for flaw in result.left_out):
        notes.append("If the sizes are right, run it again with --keep-outliers.")
    if result.left_out:
        notes.append("The next run sets aside what was left out, and computes those events again.")
    return notes
