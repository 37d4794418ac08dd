from typing import TYPE_CHECKING, Annotated

import typer

from srmflow.cli import options, terminal
from srmflow.operations.context import Context
from srmflow.operations.result import Result
from srmflow.render.text import count, size, some

if TYPE_CHECKING:
    from srmflow.operations.copy import Copy

_SHOWN = 20
"""Files that were not copied. `--json` has them all."""


@options.command(storage=True)
def copy(
    context: Context,
    to: Annotated[str, typer.Option(metavar="URL", help="The storage of the copy, or a folder.")],
    to_manifest: Annotated[
        str | None, typer.Option(metavar="URL", help="Where the copy's records go, if elsewhere.")
    ] = None,
) -> Result:
    """Make a verified copy that is a whole campaign. Run it again to go on, or to bring it up to date.

    It changes nothing at the source. Exits with 1 if a file could not be copied.

    \b
    srmflow copy --to root://tape.example.org//archive/me/auau-200
    srmflow copy --storage davs://se.example.org/store/you/top --to /data/top
    """
    from srmflow.operations.copy import copy

    made = copy(context, to, to_manifest)
    _show(made, made._target)
    _explain(made)
    return made


def _show(made: "Copy", target: str) -> None:
    for one in made.failures[:_SHOWN]:
        terminal.say(f"{one.task or 'no task'}: {one.kind}: {one.url} ({one.detail})")
    direct = f", {made.third_party:,} of them from server to server" if made.third_party else ""
    terminal.say(f"Copied {count(made.files, 'file')} ({size(made.bytes)}){direct}.")
    if made.failures:
        terminal.say(f"{target} lacks {count(len(made.failures), 'file')}.")
    else:
        terminal.say(f"{target} is up to date: {made.changed:,} of {made.tasks:,} recorded tasks changed.")


def _explain(made: "Copy") -> None:
    kinds = {one.kind for one in made.failures}
    if "tape" in kinds:
        terminal.tell("The files on tape are being recalled. Run this again later.")
    if kinds & {"lost", "checksum", "bad-record"}:
        terminal.tell("Mend the source with `srmflow audit --repair` and a run. Then copy again.")
    if "linked" in kinds:
        terminal.tell(
            "Files that were there already have the very time of the source's, so they may be links. "
            "Name a new folder, or `touch` them if they are copies."
        )
    if made.set_aside:
        terminal.tell(f"Set aside what stood at {some(made.set_aside, 3)}: see `clean --set-aside`.")
    if made.spared:
        terminal.tell(f"The copy keeps what was dropped here since: {some(made.spared, 3)}.")
