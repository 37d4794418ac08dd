"""Downloads finished outputs. A local file is whole and verified, or not there; none is overwritten."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Literal

from srmflow.errors import UsageError
from srmflow.manifest import names
from srmflow.planning.access import Progress, silent
from srmflow.planning.tracking import tracked
from srmflow.results.outputs import FinishedOutput
from srmflow.storage import transfer, urls
from srmflow.storage.faults import OF_ONE_FILE, StorageError
from srmflow.storage.store import Store


@dataclass(frozen=True)
class FetchedFile:
    task: str
    url: str
    size: int
    local: Path
    _output: FinishedOutput = field(repr=False)
    status: Literal["wanted", "fetched", "present", "conflict", "failed"] = "wanted"
    detail: str = ""


def compare(
    store: Store, outputs: Sequence[FinishedOutput], folder: Path, progress: Progress = silent
) -> list[FetchedFile]:
    """What each output's place in `folder` holds now. Writes nothing."""
    if urls.is_local(store.root) and folder.resolve().is_relative_to(Path(store.root).resolve()):
        raise UsageError(f"{folder} is the storage itself, or lies in it", "Name another folder with --to.")
    if os.path.lexists(folder) and not os.path.isdir(folder):
        raise UsageError(f"{folder} is not a folder", "Name another with --to.")
    return tracked(store, lambda output: _compare(output, folder / output.path), outputs, progress)


def _compare(output: FinishedOutput, local: Path) -> FetchedFile:
    one = FetchedFile(output.task, output.url, output.size, local, output)
    if not os.path.lexists(local):
        return one
    try:
        if local.is_file() and local.stat().st_size == output.size:
            content, crc32 = transfer.measure(local)
            if content.adler32 == output.checksum and output.crc32 in (None, crc32):
                return replace(one, status="present")
    except OSError as error:
        return replace(one, status="conflict", detail=f"it cannot be read: {error.strerror}")
    return replace(one, status="conflict", detail="it differs from the stored file")


def download(
    store: Store,
    plan: Sequence[FetchedFile],
    folder: Path,
    *,
    set_aside: bool = False,
    progress: Progress = silent,
) -> list[FetchedFile]:
    """`plan`, with what came of each. Only a fault that would meet every file ends it early."""
    todo = [one for one in plan if one.status == "wanted" or (set_aside and one.status == "conflict")]
    _require_room(folder.absolute(), sum(one.size for one in todo))
    ended = {one.local: one for one in tracked(store, partial(_download, store), todo, progress)}
    return [ended.get(one.local, one) for one in plan]


def make_folders(paths: Sequence[str], folder: Path) -> None:
    """Make the empty folders of folder outputs, which only the records keep."""
    try:
        for path in paths:
            (folder / urls.relative_path(path)).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot make {error.filename}: {error.strerror}", "Move it away.") from None


def _require_room(folder: Path, size: int) -> None:
    free = shutil.disk_usage(next(filter(os.path.isdir, (folder, *folder.parents)))).free
    if size > free:
        raise UsageError(
            f"the files need {size:,} bytes, and {folder} has room for {free:,}",
            "Name fewer tasks, pick outputs with --name, or give another folder with --to.",
        )


def _download(store: Store, one: FetchedFile) -> FetchedFile:
    output, local, detail = one._output, one.local, ""
    arrived = Path(names.beside(str(local), "fetch", "0"))
    try:
        local.parent.mkdir(parents=True, exist_ok=True)
        transfer.download(store, output.url, arrived, output.size, output.checksum)
        if output.executable:  # for those who may read it
            arrived.chmod((mode := arrived.stat().st_mode) | (mode & 0o444) >> 2)
        if os.path.lexists(local):  # also one that appeared during the download
            aside = local.rename(names.beside(str(local), "aside", store.clock.token()))
            detail = f"the file that was there is now {aside}"
        arrived.rename(local)
    except OSError as error:
        return replace(one, status="failed", detail=f"cannot write {error.filename}: {error.strerror}")
    except StorageError as error:
        if error.fault not in OF_ONE_FILE:
            raise
        return replace(one, status="failed", detail=f"{error.message}. {error.remedy}")
    return replace(one, status="fetched", detail=detail)
