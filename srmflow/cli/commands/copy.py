from typing import TYPE_CHECKING, Annotated

import typer

from srmflow.cli import options, site
from srmflow.cli.render import terminal

if TYPE_CHECKING:
    from srmflow.results.copy.campaign import Copy

_SHOWN = 20
"""Files that were not copied. `--json` has them all."""


def copy(
    to: Annotated[str, typer.Option(metavar="URL", help="The storage of the copy, or a folder.")],
    to_manifest: Annotated[
        str | None, typer.Option(metavar="URL", help="Where the copy's records go, if elsewhere.")
    ] = None,
    storage: site.Storage = None,
    manifest: site.Manifest = None,
    file: options.CampaignFile = options.DEFAULT_FILE,
    connections: options.Connections = None,
    as_json: options.AsJson = False,
) -> None:
    """Make a verified copy that is a whole campaign. Run it again to go on, or to bring it up to date.

    It changes nothing at the source. Exits with 1 if a file could not be copied.

    \b
    srmflow copy --to root://tape.example.org//archive/me/auau-200
    srmflow copy --storage davs://se.example.org/store/you/top --to /data/top
    """
    from dataclasses import asdict

    from srmflow.results.copy.campaign import copy_campaign
    from srmflow.worker.wrap import storage_root

    target = storage_root(to, "--to")
    records = "" if to_manifest is None else storage_root(to_manifest, "--to-manifest")
    with (
        site.opened_campaign(file, storage, manifest, connections) as (store, workflow, campaign),
        terminal.progress("Copying") as progress,
    ):
        made = copy_campaign(store, workflow, target, records, campaign, progress)
    if as_json:
        terminal.emit_json(asdict(made))
    else:
        _show(made, target)
    _explain(made)
    raise typer.Exit(1 if made.failures else 0)


def _show(made: "Copy", target: str) -> None:
    for one in made.failures[:_SHOWN]:
        terminal.say(f"{one.task or 'an input'}: {one.kind}: {one.url} ({one.detail})")
    direct = f", {made.third_party:,} of them from server to server" * bool(made.third_party)
    terminal.say(f"Copied {terminal.count(made.files, 'file')} ({terminal.size(made.bytes)}){direct}.")
    if made.failures:
        terminal.say(f"{target} lacks {terminal.count(len(made.failures), 'file')}.")
    else:
        terminal.say(f"{target} is up to date: {made.changed:,} of {made.tasks:,} recorded tasks changed.")


def _explain(made: "Copy") -> None:
    kinds = {one.kind for one in made.failures}
    if "tape" in kinds:
        terminal.tell("The files on tape are being recalled. Run this again later.")
    if kinds & {"lost", "checksum"}:
        terminal.tell("Mend the source with `srmflow audit --repair` and a run. Then copy again.")
    if made.set_aside:
        terminal.tell(f"Set aside what stood at {terminal.some(made.set_aside, 3)}: see `clean --set-aside`.")
    if made.spared:
        terminal.tell(f"The copy keeps what was dropped here since: {terminal.some(made.spared, 3)}.")
    if made.outside:
        terminal.warn(f"the copy still reads {terminal.some(made.outside, 3)}. Give it as a relative path.")
