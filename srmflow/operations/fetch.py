from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from srmflow.operations.context import Context
from srmflow.operations.outputs import finished_outputs, warn_if_unmatched
from srmflow.operations.result import Result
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
class Fetched(Result):
    files: list[FetchedFile]
    unfinished: Sequence[str]
    _dry_run: bool

    @property
    def exit_status(self) -> int:
        return int(not self._dry_run and any(file.status in ("conflict", "failed") for file in self.files))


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
    return Fetched(files=files, unfinished=found.unfinished, _dry_run=dry_run, warnings=context.warnings)
