import shlex
from pathlib import Path
from typing import Annotated

import typer

from srmflow.cli import options, site
from srmflow.cli.render import terminal
from srmflow.errors import UsageError


def init(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="Where to write.")] = Path(),
    source: Annotated[
        str | None,
        typer.Option("--from", metavar="FILE|URL", help="A submit file or JDL, or a campaign's storage."),
    ] = None,
    storage: Annotated[
        str | None, typer.Option(metavar="URL", help="Where results go. Default: the folder `results`.")
    ] = None,
    manifest: Annotated[
        str | None, typer.Option(metavar="URL", help="With --from URL: where its records lie, if elsewhere.")
    ] = None,
    code: Annotated[
        str,
        typer.Option(metavar="FINGERPRINT", help="With --from URL: an older version, as `export` names it."),
    ] = "",
    file: options.CampaignFile = options.DEFAULT_FILE,
    as_json: options.AsJson = False,
) -> None:
    """Write a starter campaign, convert your job description, or rebuild a campaign from its storage.

    The starter runs at once. Nothing is overwritten.

    \b
    srmflow init
    srmflow init pi --storage root://se.example.org//store/me/pi
    srmflow init --from hydro.sub
    srmflow init mine --from davs://se.example.org/store/you/top --storage results
    """
    from srmflow.campaign.importing.writing import DEFAULT_STORAGE, starter, write_new
    from srmflow.storage import urls

    if file.name in ("", ".."):
        raise UsageError(f"-c {file}: that is a folder", "Give a file's name, or leave -c out.")
    file, notes = folder / file, list[str]()
    urls.resolve(storage or DEFAULT_STORAGE, folder)  # an address with a password must not reach the file
    if source and ("://" in source or manifest or Path(source, "_srmflow").is_dir()):
        from srmflow.results.handover import take_over

        with site.bare_store(source, manifest, None) as store:
            files, notes = take_over(store, file, storage, code)
    elif manifest or code:
        raise UsageError("--manifest and --code need a storage", "Name it with --from URL.")
    else:
        if source:
            from srmflow.campaign.importing.convert import convert

            texts, notes = convert(Path(source), file, storage)
        else:
            texts = starter(file, storage or DEFAULT_STORAGE)
        write_new(texts)
        files = list(texts)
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
