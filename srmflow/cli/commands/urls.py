from typing import Annotated, Literal

import typer

from srmflow.cli import options, terminal
from srmflow.operations.context import Context
from srmflow.operations.result import Result
from srmflow.render.text import json_line


@options.command(storage=True)
def urls(
    context: Context,
    tasks: options.Tasks = None,
    names: options.Names = None,
    via: Annotated[
        str | None,
        typer.Option(
            metavar="URL", help="Another address of the campaign's storage, such as its root:// door."
        ),
    ] = None,
    form: Annotated[
        Literal["lines", "coffea"], typer.Option("--format", help="One a line, or a fileset by sample.")
    ] = "lines",
    tree: Annotated[
        str | None, typer.Option(metavar="NAME", help="The tree in a fileset's files. Default: Events.")
    ] = None,
) -> Result:
    """Print the URLs of finished outputs, for ROOT, uproot or hadd.

    \b
    srmflow urls events --name '*.root' > files.txt
    srmflow urls events/0-5 --via root://se.example.org//store/me/auau-200
    srmflow urls events --format coffea > fileset.json
    """
    from srmflow.operations.urls import urls

    result = urls(context, tasks or (), names or (), via=via, form=form, tree=tree)
    terminal.say(*(result.urls if result.fileset is None else [json_line(result.fileset)]))
    return result
