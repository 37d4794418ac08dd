from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer

from srmflow.cli import options
from srmflow.cli.render import terminal

if TYPE_CHECKING:
    from srmflow.maintenance.adoption.adopt import Adoption

_SHOWN = 20
"""Events of each kind. `--json` has them all."""


def adopt(
    trust: Annotated[
        bool, typer.Option("--trust", help="Take the files as they are, without running `validate`.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Judge the files, but record nothing.")] = False,
    keep_outliers: Annotated[
        bool, typer.Option("--keep-outliers", help="Do not leave a file out for its unusual size.")
    ] = False,
    file: options.CampaignFile = options.DEFAULT_FILE,
    connections: options.Connections = None,
    as_json: options.AsJson = False,
) -> None:
    """Record the events that an older script left on the storage.

    No file is moved or changed. If it is interrupted, run it again. Exits with 1 if no file matches.

    \b
    srmflow adopt --dry-run
    srmflow adopt
    srmflow adopt --trust
    """
    from srmflow.maintenance.adoption.adopt import adopt as run_adoption

    campaign = options.load(file, connections)
    with terminal.progress("Adopting") as progress:
        result = run_adoption(
            campaign, trust=trust, dry_run=dry_run, keep_outliers=keep_outliers, progress=progress
        )
    if as_json:
        left_out = [flaw._asdict() for flaw in result.left_out]
        terminal.emit_json(vars(result) | {"left_out": left_out, "dry_run": dry_run})
    else:
        _show(result, dry_run)
    for note in _notes(result, has_steps=not all(group.is_events for group in campaign.spec.groups)):
        terminal.tell(note)
    raise typer.Exit(0 if result.matched else 1)


def _show(result: "Adoption", dry_run: bool) -> None:
    kinds: Counter[str] = Counter()
    for task, kind, url, detail in result.left_out:
        kinds[kind] += 1
        if kinds[kind] <= _SHOWN:
            terminal.say(f"{task}: {kind}: {url} ({detail})")
    parts = [f"{len(result.adopted):,} {'would be adopted' if dry_run else 'adopted'}"]
    parts += [f"{result.recorded:,} on record already"] * bool(result.recorded)
    if kinds:
        parts.append(
            f"{kinds.total():,} left out ({', '.join(f'{n:,} {kind}' for kind, n in kinds.items())})"
        )
    terminal.say(f"{result.matched:,} of {result.total:,} matched: {', '.join(parts)}.")


def _notes(result: "Adoption", has_steps: bool) -> list[str]:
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
    if result.adopted and has_steps:
        notes.append("Steps are not adopted: nothing shows which events their old files were made from.")
    return notes
