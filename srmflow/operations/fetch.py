from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from srmflow.operations.context import Context
from srmflow.operations.outputs import Outputs, doubts, finished_outputs, warn_if_unmatched
from srmflow.results.fetch import compare, download, make_folders


class FetchedFile(NamedTuple):
    task: str
    url: str
    size: int
    local: Path
    status: str
    """wanted, fetched, present, conflict or failed"""
    detail: str


@dataclass(frozen=True, kw_only=True)
class Fetched(Outputs):
    files: list[FetchedFile]
    _whole: bool
    """All that was asked for is here, or nothing was to be fetched yet."""

    @property
    def exit_status(self) -> int:
        return 0 if self._whole else 1


def fetch(
    context: Context, tasks: Sequence[str], names: Sequence[str], *, to: Path, set_aside: bool, dry_run: bool
) -> Fetched:
    to = to.expanduser()
    with finished_outputs(context, tasks, names) as found:
        with context.progress("Reading records") as progress:
            outputs, folders = [], []
            for result in found.results(progress):
                outputs += result.outputs
                folders += result.folders
        with context.progress("Comparing") as progress:
            fetches = compare(found.store, outputs, to, progress)
        if not dry_run:
            with context.progress("Fetching") as progress:
                fetches = download(found.store, fetches, to, set_aside=set_aside, progress=progress)
            make_folders(folders, to)
    warn_if_unmatched(context, found, len(fetches))
    files = [
        FetchedFile(one.output.task, one.output.url, one.output.size, one.local, one.status, one.detail)
        for one in fetches
    ]
    was_named = bool(tasks or names)
    lacking = found.unfinished or (was_named and (found.all_dropped() or not (files or folders)))
    whole = dry_run or not (lacking or any(file.status in ("conflict", "failed") for file in files))
    return Fetched(files=files, **doubts(found), _whole=whole, warnings=context.warnings)
