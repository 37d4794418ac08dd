from collections.abc import Iterator, Sequence
from pathlib import Path

from srmflow.operations.base import Context
from srmflow.operations.outputs import Outputs, caveats, finished_outputs
from srmflow.render.text import count, size
from srmflow.results.fetch import FetchedFile, compare, download, make_folders

_WORDS = {"wanted": "to fetch", "present": "here already", "conflict": "in conflict"}


class Fetched(Outputs):
    files: list[FetchedFile]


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
            files = compare(found.store, outputs, to, progress)
        if not dry_run:
            with context.progress("Fetching") as progress:
                files = download(found.store, files, to, set_aside=set_aside, progress=progress)
            make_folders(folders, to)
    is_empty = not (files or folders) or any(map(found.has_dropped_all, found.dropped))
    lacking = found.unfinished or ((tasks or names) and is_empty)
    statuses, hints = {file.status for file in files}, []
    if "conflict" in statuses and not set_aside:
        hints.append("Files in conflict were left alone. --set-aside renames them, and gets the stored ones.")
    if found.unfinished and not dry_run:
        hints.append(f"What {to} may hold of the missing tasks is from an earlier fetch.")
    return Fetched(
        files=files,
        **caveats(context, found, len(files)),
        exit_status=1 if (lacking or statuses & {"conflict", "failed"}) and not dry_run else 0,
        _text="\n".join(_lines(files, to)),
        _hints=hints,
    )


def _lines(files: list[FetchedFile], folder: Path) -> Iterator[str]:
    sizes: dict[str, list[int]] = {}
    for one in files:
        sizes.setdefault(one.status, []).append(one.size)
        if one.detail:
            yield f"{one.local}: {one.status}: {one.detail}"
    parts = [
        f"{count(len(each), 'file')} {_WORDS.get(status, status)} ({size(sum(each))})"
        for status, each in sizes.items()
    ]
    yield f"{folder}: {', '.join(parts) or 'nothing to fetch'}."
