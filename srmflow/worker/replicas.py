"""Reads a file of a Rucio dataset from the first of its replicas that is what the catalogue says."""

from __future__ import annotations

from pathlib import Path

from srmflow.storage.faults import Fault, StorageError
from srmflow.storage.store import Store
from srmflow.tasks.samples import RUCIO, RucioFile
from srmflow.tasks.spec import Input
from srmflow.worker.causes import Failure
from srmflow.worker.checksummed import digest_of
from srmflow.worker.stage_in import Download, first_mirror, stage_copies


def stage_replica(store: Store, identity: str, file: RucioFile, name: str, folder: Path) -> Download:
    def stage(hasty: Store, url: str) -> Download:
        wanted = Download(name, _if_there(hasty, url, file), file.size, file.adler32 or None)
        [copy] = stage_copies(hasty, [wanted], folder)
        if file.md5 and not file.adler32 and digest_of("md5", [folder / name]) != file.md5.lower():
            (folder / name).unlink()
            raise StorageError(Fault.CORRUPT, "download", url, f"Rucio has the MD5 {file.md5} for it")
        return copy

    return first_mirror(store, _as_input(identity, file), stage)


def find_replica(store: Store, identity: str, file: RucioFile) -> str:
    """The address of the first sound replica, for a payload that reads the file in place."""
    return first_mirror(store, _as_input(identity, file), lambda hasty, url: _if_there(hasty, url, file))


def _as_input(identity: str, file: RucioFile) -> Input:
    name = identity.removeprefix(RUCIO)
    if not file.mirrors:
        raise Failure(
            "missing-input",
            f"Rucio has no replica of {name} that can be read",
            "Ask for one with a Rucio rule, or widen `rses`. Then submit again.",
        )
    return Input(name, file.mirrors)


def _if_there(store: Store, url: str, file: RucioFile) -> str:
    if (size := store.size(url)) is None:
        raise Failure("missing-input", f"the replica {url} does not exist")
    if size != file.size:
        raise StorageError(Fault.CORRUPT, "read", url, f"it has {size} bytes, and Rucio says {file.size}")
    return url
