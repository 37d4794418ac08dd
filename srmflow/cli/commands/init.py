import shlex
from pathlib import Path
from typing import Annotated

import typer

from srmflow.cli import options, terminal
from srmflow.operations.context import Context
from srmflow.operations.result import Result
from srmflow.render.text import DEFAULT_FILE


@options.command()
def init(
    context: Context,
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="Where to write.")] = Path(),
    source: Annotated[
        str | None,
        typer.Option("--from", metavar="FILE|URL", help="A submit file, batch script or JDL, or a storage."),
    ] = None,
    outputs: Annotated[
        list[str] | None,
        typer.Option("--output", metavar="NAME", help="A result of the batch script. May be repeated."),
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
) -> Result:
    """Write a starter campaign, convert your job description, or rebuild a campaign from its storage.

    The starter runs at once. Nothing is overwritten.

    \b
    srmflow init
    srmflow init pi --storage root://se.example.org//store/me/pi
    srmflow init --from hydro.sub
    srmflow init --from job.sbatch --output 'out_{event}.root'
    srmflow init mine --from davs://se.example.org/store/you/top --storage results
    """
    from srmflow.operations.init import init

    result = init(
        context, folder, source=source, storage=storage, manifest=manifest, code=code, outputs=outputs or ()
    )
    file = folder / context.file
    which = "" if file == DEFAULT_FILE else f" -c {shlex.quote(str(file))}"
    terminal.say(f"Wrote {', '.join(map(str, result.written))}.")
    terminal.say(f"Try `srmflow run{which}`, or `srmflow submit --wait{which}`.")
    return result
