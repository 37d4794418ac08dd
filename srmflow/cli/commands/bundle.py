from pathlib import Path
from typing import Annotated

import typer

from srmflow.cli.render import terminal
from srmflow.errors import UsageError


def bundle(
    output: Annotated[Path, typer.Option("-o", "--output", metavar="FILE", help="Where to write it.")],
) -> None:
    """Write the worker as one executable.

    It takes the arguments of `wrap`, and needs only Python 3.9 or later. A URL other than WebDAV
    also needs its client.

    \b
    srmflow bundle -o srmflow-worker
    """
    from srmflow.runners.worker_executable import is_bundle, write_bundle

    if output.exists() and not is_bundle(output):
        raise UsageError(f"{output} exists, and is not a srmflow worker", "Choose another name.")
    draft = output.with_name(f".{output.name}.new")
    try:
        write_bundle(draft)
        draft.replace(output)  # workers that run from the old file keep reading it
    except OSError as error:
        raise UsageError(f"cannot write {output}: {error.strerror}", "Check the path.") from None
    terminal.tell(f"Wrote {output}.")
