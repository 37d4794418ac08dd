from typing import Annotated, Literal

import typer

from srmflow.cli import options, terminal
from srmflow.operations.context import Context
from srmflow.operations.result import Result
from srmflow.render.text import json_line


@options.command(storage=True)
def export(
    context: Context,
    tasks: options.Tasks = None,
    form: Annotated[Literal["csv", "jsonl"], typer.Option("--format", help="CSV, or JSON lines.")] = "csv",
    names: options.Names = None,
) -> Result:
    """Print a table of the finished outputs.

    Each row has the URL, size, checksum, seed, host and times.

    \b
    srmflow export > manifest.csv
    srmflow export events --format jsonl | jq .payload_seconds
    """
    from srmflow.operations.export import export

    result = export(context, tasks or (), names or ())
    terminal.say(*(map(json_line, result.outputs) if form == "jsonl" else result.csv_lines()))
    return result
