"""Brings a task's inputs into its folder, each verified by size and checksum."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Callable, NamedTuple, TypeVar

from srmflow.manifest import names
from srmflow.storage import transfer
from srmflow.storage.backend import FOLDER
from srmflow.storage.faults import Fault, StorageError
from srmflow.storage.folder_inputs import walk_input
from srmflow.storage.store import Store
from srmflow.tasks.spec import Input
from srmflow.tasks.stamps import SMALL
from srmflow.worker.causes import Failure

T = TypeVar("T")


class Download(NamedTuple):
    name: str
    path: str
    size: int
    adler32: str | None = None
    """Known in advance if a record gives it."""
    mode: int | None = None


def stage_inputs(store: Store, inputs: Sequence[Input], folder: Path) -> list[Download]:
    files = [item for item in inputs if not item.name.endswith("/")]
    staged = store.map(lambda item: _from_mirrors(store, item, folder), files)
    staged += [_from_mirrors(store, item, folder) for item in inputs if item.name.endswith("/")]
    return [copy for copies in staged for copy in copies]


def stage_copies(store: Store, copies: Sequence[Download], folder: Path) -> list[Download]:
    def stage(copy: Download) -> Download:
        local = folder / copy.name
        if local.is_file():
            copy = copy._replace(adler32=copy.adler32 or transfer.server_checksum(store, copy.path))
            if _keep(store, local, copy):
                return copy
        content = transfer.download(store, copy.path, local, copy.size, copy.adler32, await_server=True)
        if copy.mode is not None:
            local.chmod(copy.mode & 0o777)
        return copy._replace(adler32=content.adler32)

    return store.map(stage, copies)


def _keep(store: Store, local: Path, copy: Download) -> bool:
    """Whether a file that is there already is the input. If not, it is set aside: it may be the user's.

    A small one is compared byte by byte, since Adler-32 cannot tell 0.0121 from 0.0202.
    """
    looks_alike = transfer.Content.of(local) == (copy.size, copy.adler32)
    if looks_alike and (copy.size > SMALL or store.read(copy.path) == local.read_bytes()):
        return True
    local.rename(names.beside(str(local), "aside", store.clock.token()))
    return False


def _from_mirrors(store: Store, item: Input, folder: Path) -> list[Download]:
    if len(item.sources) == 1:
        return _from_source(store, item.name, item.sources[0], folder)
    return first_mirror(
        store, item, lambda hasty, source: _whole_or_nothing(hasty, item.name, source, folder)
    )


def first_mirror(store: Store, item: Input, use: Callable[[Store, str], T]) -> T:
    """`use` the first mirror that works. Only if all fail is the whole round retried."""
    hasty = store.waiting(replace(store.patience, seconds=0))

    def one_round() -> T:
        errors: list[StorageError] = []
        for source in item.sources:
            try:
                return use(hasty, source)
            except StorageError as error:
                errors.append(error)
            except Failure:
                continue
        if errors:  # one mirror could not say, so the input is not known to be missing
            raise min(errors, key=lambda error: error.fault is not Fault.TRANSIENT)
        raise Failure(
            "missing-input", f"the input {item.name} is at none of {', '.join(map(store.url, item.sources))}"
        )

    return store.retrying(one_round)


def _whole_or_nothing(store: Store, name: str, source: str, folder: Path) -> list[Download]:
    """Stage all of one mirror's files or none, so that they never mix with the next mirror's."""
    if not name.endswith("/"):
        return _from_source(store, name, source, folder)
    with tempfile.TemporaryDirectory(dir=folder) as draft:
        copies = _from_source(store, name, source, Path(draft))
        (folder / name).mkdir(parents=True, exist_ok=True)
        for copy in copies:
            local = folder / copy.name
            if not (local.is_file() and _keep(store, local, copy)):
                local.parent.mkdir(parents=True, exist_ok=True)
                Path(draft, copy.name).rename(local)
    return copies


def _from_source(store: Store, name: str, source: str, folder: Path) -> list[Download]:
    size = store.size(source, expected=True)
    if size is None:
        raise Failure("missing-input", f"the input {store.url(source)} does not exist")
    if (size == FOLDER) != name.endswith("/"):
        fix = "is a folder: end its name with /" if size == FOLDER else "is a file: take the / off its name"
        raise Failure("missing-input", f"the input {store.url(source)} {fix}")
    if size != FOLDER:
        return stage_copies(store, [Download(name, source, size)], folder)
    (folder / name).mkdir(parents=True, exist_ok=True)
    found = sorted(item for item in walk_input(store, source).items() if names.MARK not in item[0])
    return stage_copies(
        store, [Download(name + path, store.below(source, path), e.size) for path, e in found], folder
    )
