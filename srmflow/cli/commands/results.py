"""The commands that hand out results, and prove them."""

from pathlib import Path
from typing import Literal

import typer

from srmflow.cli import options
from srmflow.cli.options import flag
from srmflow.operations.base import Context, Result


@options.command(storage=True)
def fetch(
    context: Context,
    tasks: options.Tasks = None,
    to: Path = typer.Option(Path("fetched"), metavar="FOLDER", help="Outputs keep their paths below it."),
    names: options.Names = None,
    set_aside: bool = flag("--set-aside", help="Rename a local file that differs, and fetch the stored one."),
    dry_run: bool = flag("--dry-run", help="Only say how much there is to fetch."),
) -> Result:
    """Download the results, each verified against its record. If it is interrupted, run it again.

    Exits with 1 if a task is missing, a file failed, or a different one stands in its place.

    \b
    srmflow fetch gplot
    srmflow fetch events/0-5 --name freezeout.dat --to /data/me/auau
    srmflow fetch gplot --storage davs://se.example.org/store/you/auau-200
    """
    from srmflow.operations.fetch import fetch

    return fetch(context, tasks or (), names or (), to=to, set_aside=set_aside, dry_run=dry_run)


@options.command(storage=True)
def urls(
    context: Context,
    tasks: options.Tasks = None,
    names: options.Names = None,
    via: str | None = typer.Option(
        None, metavar="URL", help="Another address of the campaign's storage, such as its root:// door."
    ),
    form: Literal["lines", "coffea"] = typer.Option(
        "lines", "--format", help="One a line, or a fileset by sample."
    ),
    tree: str | None = typer.Option(
        None, metavar="NAME", help="The tree in a fileset's files. Default: Events."
    ),
) -> Result:
    """Print the URLs of the results, for ROOT, uproot or hadd.

    \b
    srmflow urls events --name '*.root' > files.txt
    srmflow urls events/0-5 --via root://se.example.org//store/me/auau-200
    srmflow urls events --format coffea > fileset.json
    """
    from srmflow.operations.urls import urls

    return urls(context, tasks or (), names or (), via=via, form=form, tree=tree)


@options.command(storage=True)
def export(
    context: Context,
    tasks: options.Tasks = None,
    form: Literal["csv", "jsonl"] = typer.Option("csv", "--format", help="CSV, or JSON lines."),
    names: options.Names = None,
) -> Result:
    """Print a table of the done tasks' outputs.

    Each row has the URL, size, checksum, seed, host and times.

    \b
    srmflow export > manifest.csv
    srmflow export events --format jsonl | jq .payload_seconds
    """
    from srmflow.operations.export import export

    return export(context, tasks or (), names or (), form=form)


@options.command(storage=True)
def trace(
    context: Context,
    tasks: list[str] = typer.Argument(..., metavar="TASK", help="An id or a step: plot events/17"),
) -> Result:
    """Show what made a result, back to the seeds.

    That is each command, script, environment and input, with accepted changes and exclusions, also in the
    campaigns that this one reads. Long lists are cut short, but not with --json.

    \b
    srmflow trace plot
    srmflow trace events/17 --json
    """
    from srmflow.operations.trace import trace

    return trace(context, tasks)


@options.command(storage=True)
def audit(
    context: Context,
    level: Literal["list", "checksum", "read"] = typer.Option(
        "checksum", help="Compare sizes, the server's checksums, or the bytes themselves."
    ),
    repair: bool = flag("--repair", help="Count damaged results as missing, so that they run again."),
) -> Result:
    """Hold the manifest against the storage. Exits with 1 if it finds anything, or cannot check a file.

    \b
    srmflow audit
    srmflow audit --level read --repair
    srmflow audit --storage root://se.example.org//store/me/run1 --json
    """
    from srmflow.operations.audit import audit

    return audit(context, level, repair=repair)
