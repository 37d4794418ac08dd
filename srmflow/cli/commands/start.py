"""The commands that set a campaign up."""

from pathlib import Path

import typer

from srmflow.cli import options, terminal
from srmflow.cli.options import flag
from srmflow.operations.base import Context, Result


@options.command()
def init(
    context: Context,
    folder: Path = typer.Argument(Path(), metavar="FOLDER", help="Where to write."),
    source: str | None = typer.Option(
        None, "--from", metavar="FILE|URL", help="A submit file, batch script or JDL, or a storage."
    ),
    outputs: list[str] | None = typer.Option(
        None, "--output", metavar="NAME", help="A result of the batch script. May be repeated."
    ),
    storage: str | None = typer.Option(
        None, metavar="URL", help="Where results go. Default: the folder `results`."
    ),
    manifest: str | None = typer.Option(
        None, metavar="URL", help="With --from URL: where its records lie, if elsewhere."
    ),
    code: str = typer.Option(
        "", metavar="FINGERPRINT", help="With --from URL: an older version, as `export` names it."
    ),
) -> Result:
    """Write a starter campaign, convert your job file, or rebuild a campaign from its storage.

    The starter runs at once. Nothing is overwritten.

    \b
    srmflow init
    srmflow init pi --storage root://se.example.org//store/me/pi
    srmflow init --from hydro.sub
    srmflow init --from job.sbatch --output 'out_{event}.root'
    srmflow init mine --from davs://se.example.org/store/you/top --storage results
    """
    from srmflow.operations.init import init

    return init(
        context, folder, source=source, storage=storage, manifest=manifest, code=code, outputs=outputs or ()
    )


@options.command()
def check(
    context: Context,
    no_scheduler: bool = flag("--no-scheduler", help="Leave the scheduler out, as for `srmflow run`."),
    job: bool = flag("--job", help="Also send one job, which reports what a machine of the pool has."),
) -> Result:
    """Try the setup before any job does.

    That is the client, the credential, the storage, the inputs and the scheduler. It writes one small file
    to the storage, and removes it.

    \b
    srmflow check
    srmflow check --job
    srmflow check --no-scheduler --json
    """
    from srmflow.operations.check import check

    return check(context, no_scheduler=no_scheduler, job=job)


def schema(verbose: options.Verbose = False) -> None:
    """Print the JSON Schema of the campaign file, for editors.

    \b
    srmflow schema > srmflow.schema.json
    """
    from srmflow.operations.schema import schema

    terminal.say(schema())
