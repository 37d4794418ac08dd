"""Where a user's stored file is deleted: the one guard of `drop`, `temp`, `clean` and `clean --all`.

A command proposes files. The guard asks of each whether jobs may be using it, whether it could be made
again, and whether it is the file that was recorded. Only what it has cleared can be deleted.
Other callers of `Store.remove` delete only srmflow's own files, such as probes, uploads and checkpoints.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import Enum
from itertools import count
from pathlib import Path
from typing import Callable, NamedTuple

from srmflow.errors import UsageError
from srmflow.manifest.record import File, Record
from srmflow.storage import transfer, urls
from srmflow.storage.faults import Fault, StorageError
from srmflow.storage.store import Store


class Kept(Enum):
    """Why a file is not deleted."""

    ADOPTED = "adopted"
    """srmflow did not make it, so it cannot make it again."""
    STALE = "stale"
    """Today's code and inputs would make another file, or an input is gone."""
    UNRECORDED = "stranger"
    """Its bytes are not those of a record."""
    UNVERIFIED = "unverified"
    """It is only on tape, and the server has no checksum to show whose it is."""


class Recorded(NamedTuple):
    """A file as a record describes it."""

    file: File
    irreplaceable: Kept | None = None
    """`ADOPTED` or `STALE`, if no run would bring it back."""


class FileToDelete(NamedTuple):
    """A file that a command proposes to delete."""

    path: str
    size: int
    recorded: Sequence[Recorded] = ()
    """The files of records that it could be."""
    unrecorded_too: bool = False
    """It may go even if no record has it: it is srmflow's own, or a flag named all files of its kind."""
    in_use: bool = False
    """A job at work could need it."""


class Cleared(NamedTuple):
    """A file that the guard lets go."""

    path: str
    size: int
    in_use: bool
    adopted: bool


def irreplaceable(record: Record, *, stale: bool = False) -> Kept | None:
    """Why no run would bring a record's files back, if that is so."""
    if record.about.get("adopted"):
        return Kept.ADOPTED
    return Kept.STALE if stale else None


def kinds_named(*, adopted: bool = False, stale: bool = False) -> set[Kept]:
    return {kind for kind, is_named in ((Kept.ADOPTED, adopted), (Kept.STALE, stale)) if is_named}


def _assume_jobs() -> None:
    """The default for `refuse_if_at_work`: where nobody has looked, jobs may be running."""
    raise UsageError("jobs may be using these files", "Give the command when the campaign's run has ended.")


@dataclass(frozen=True)
class DeleteGuard:
    store: Store
    named: Collection[Kept] = ()
    """The kinds of irreplaceable files that the user has named, with `--adopted` and `--stale`."""
    refuse_if_at_work: Callable[[], None] = _assume_jobs
    """Raises if the campaign has jobs. It is called before files that are `in_use` go."""

    def protects(self, why: Kept | None) -> bool:
        return why is not None and why not in self.named

    def screen(self, candidate: FileToDelete) -> Cleared | Kept | None:
        """Decide whether a file may go, and change nothing. None says that it has gone already."""
        path, size, recorded, unrecorded_too, in_use = candidate
        same = [one for one in recorded if one.file.size == size]
        protected = [one.irreplaceable for one in same if self.protects(one.irreplaceable)]
        if unrecorded_too and not protected:
            same = []  # it goes whatever it holds
        elif same and not unrecorded_too and len(protected) == len(same):
            return protected[0]  # it stays whatever it holds
        elif same:
            try:
                same = _with_the_bytes_of(self.store, path, same)
            except StorageError as error:
                if error.fault not in (Fault.ABSENT, Fault.OFFLINE):
                    raise
                return Kept.UNVERIFIED if error.fault is Fault.OFFLINE else None
        if not same:
            return Cleared(path, size, in_use, adopted=False) if unrecorded_too else Kept.UNRECORDED
        if all(self.protects(one.irreplaceable) for one in same):
            return same[0].irreplaceable
        return Cleared(path, size, in_use, all(one.irreplaceable is Kept.ADOPTED for one in same))

    def delete(
        self,
        *waves: Sequence[Cleared],
        progress: Callable[[int, int], None] = lambda done, total: None,
        unless: Callable[[Cleared], bool] = lambda file: False,
    ) -> None:
        """Delete the files, one wave after the other. `unless` can spare a file at the last moment.

        It writes nothing, so it works on a storage that is full.
        """
        if any(file.in_use for wave in waves for file in wave):
            self.refuse_if_at_work()
        finished, total = count(1), sum(map(len, waves))

        def delete_one(file: Cleared) -> None:
            if not unless(file):
                self.store.remove(file.path)
            progress(next(finished), total)

        for wave in waves:
            self.store.map(delete_one, wave)


def _with_the_bytes_of(store: Store, path: str, recorded: Sequence[Recorded]) -> list[Recorded]:
    """Those of `recorded` that the file is. Where the server has no checksum, its bytes are read."""
    url = store.url(path)
    if not urls.is_local(url) and (adler32 := transfer.server_checksum(store, path)):
        return [one for one in recorded if one.file.adler32 == adler32]
    if (size := store.size(path)) is None:
        raise StorageError(Fault.ABSENT, "find", url)
    if size != recorded[0].file.size:
        return []
    content, crc32 = _measure_local(url) if urls.is_local(url) else transfer.measure_stored(store, path, size)
    return [
        one for one in recorded if one.file.adler32 == content.adler32 and one.file.crc32 in (None, crc32)
    ]


def _measure_local(url: str) -> tuple[transfer.Content, str]:
    try:
        return transfer.measure(Path(url))
    except OSError as error:
        fault = Fault.ABSENT if isinstance(error, FileNotFoundError) else Fault.PERMISSION
        raise StorageError(fault, "read", url, error.strerror or "") from error
