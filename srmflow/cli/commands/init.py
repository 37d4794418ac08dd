import shlex
from pathlib import Path
from typing import Annotated

import typer

from srmflow.cli import options
from srmflow.cli.render import terminal
from srmflow.errors import UsageError


def init(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="Where to write.")] = Path(),
    source: Annotated[
        Path | None,
        typer.Option("--from", metavar="FILE", help="Convert an HTCondor submit file or a gLite JDL."),
    ] = None,
    storage: Annotated[
        str | None, typer.Option(metavar="URL", help="Where results go. Default: the folder `results`.")
    ] = None,
    file: options.CampaignFile = options.DEFAULT_FILE,
    as_json: options.AsJson = False,
) -> None:
    """Write a starter campaign, or convert your job description.

    The starter runs at once. Nothing is overwritten.

    \b
    srmflow init
    srmflow init pi --storage root://se.example.org//store/me/pi
    srmflow init --from hydro.sub
    """
    from srmflow.campaign.importing.writing import DEFAULT_STORAGE, starter, write_new
    from srmflow.storage import urls

    if file.name in ("", ".."):
        raise UsageError(f"-c {file}: that is a folder", "Give a file's name, or leave -c out.")
    file, notes = folder / file, list[str]()
    urls.resolve(storage or DEFAULT_STORAGE, folder)  # an address with a password must not reach the file
    if source:
        from srmflow.campaign.importing.convert import convert

        files, notes = convert(source, file, storage)
    else:
        files = starter(file, storage or DEFAULT_STORAGE)
    write_new(files)
    for note in notes:
        terminal.warn(note)
    try:
        options.load(file)
    except UsageError as error:
        raise UsageError(f"wrote {file}, but it needs an edit: {error.message}", error.remedy) from None
    if as_json:
        terminal.emit_json({"written": list(map(str, files)), "notes": notes})
    else:
        which = "" if file == options.DEFAULT_FILE else f" -c {shlex.quote(str(file))}"
        terminal.say(f"Wrote {', '.join(map(str, files))}.")
        terminal.say(f"Try `srmflow run{which}`, or `srmflow submit --wait{which}`.")
