from pathlib import Path
from typing import Annotated

import typer

from srmflow.cli import terminal


def bundle(
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE", help="Where to write it.")],
) -> None:
    """Write the worker as one executable.

    It takes the arguments of `wrap`, and needs only Python 3.9 or later. A URL other than WebDAV
    also needs its client.

    \b
    srmflow bundle -o srmflow-worker
    """
    from srmflow.operations.bundle import bundle

    bundle(output)
    terminal.tell(f"Wrote {output}.")
