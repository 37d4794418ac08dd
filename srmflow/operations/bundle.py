from pathlib import Path

from srmflow.errors import UsageError
from srmflow.runners.worker_executable import is_worker, write_worker


def bundle(output: Path) -> None:
    if output.exists() and not is_worker(output):
        raise UsageError(f"{output} exists, and is not a srmflow worker", "Choose another name.")
    draft = output.with_name(f".{output.name}.new")
    try:
        write_worker(draft)
        draft.replace(output)  # workers that run from the old file keep reading it
    except OSError as error:
        raise UsageError(f"cannot write {output}: {error.strerror}", "Check the path.") from None
