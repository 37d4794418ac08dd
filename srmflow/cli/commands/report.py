from pathlib import Path
from typing import Annotated

import typer

from srmflow.cli import options, terminal
from srmflow.operations.context import Context
from srmflow.operations.result import Result


@options.command(storage=True)
def report(
    context: Context,
    output: Annotated[
        Path | None,
        typer.Option(
            "-o", "--output", metavar="FILE", help="Default: report.html, in the state folder or here."
        ),
    ] = None,
) -> Result:
    """Write an HTML page of the figures, progress, failures and resources.

    The page needs no other file and no network.

    \b
    srmflow report
    srmflow report -o ~/public_html/auau.html
    """
    from srmflow.operations.report import report

    result = report(context, output)
    terminal.say(f"Wrote {result.report}")
    return result
