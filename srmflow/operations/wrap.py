from collections.abc import Sequence

from srmflow.worker.main import main


def wrap(arguments: Sequence[str]) -> int:
    """Returns the exit status. The worker reads the arguments, since it also runs where there is no typer."""
    return main(arguments, "srmflow wrap")
