import sys

import typer


def wrap() -> None:
    """Run one command under the worker, with no campaign file."""
    from srmflow.worker.main import main

    raise typer.Exit(main(sys.argv[sys.argv.index("wrap") + 1 :], "srmflow wrap"))
