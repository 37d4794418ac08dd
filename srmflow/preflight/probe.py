"""Does with one small file all that a job will do with its outputs."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from srmflow.manifest import names
from srmflow.preflight.outcome import Outcome, storage_failure
from srmflow.storage import transfer, urls
from srmflow.storage.faults import Fault, StorageError
from srmflow.storage.store import Store

_REFUSED = (Fault.PERMISSION, Fault.UNSUPPORTED)


def probe(store: Store) -> Iterator[Outcome]:
    """Ends at the first failure."""
    data = os.urandom(1024)
    paths: list[str] = []

    def new_name() -> str:
        paths.append(names.beside("probe", "upload", store.clock.token()))  # so that `clean` knows it
        return paths[-1]

    check = "write"
    try:
        is_new = store.stat("") is None
        if not urls.is_local(store.root):
            yield Outcome("client", "ok", "gfal2 runs, and reaches the storage")
        path = store.write(new_name, data)
        yield Outcome(check, "ok", store.root + " (new)" * is_new)
        with tempfile.TemporaryDirectory(prefix="srmflow-") as folder:
            local = Path(folder, "probe")
            local.write_bytes(data)
            content = transfer.Content.of(local)
            check = "read"
            transfer.download(store, path, local, *content)
        yield Outcome(check, "ok", "the same bytes came back")
        check = "checksum"
        yield _checksum(store, path, content.adler32)
        check = "rename"
        try:
            store.move(path, new_name)
            path = paths[-1]
            yield Outcome(check, "ok", "outputs will get their final names")
        except StorageError as error:
            yield _refused(check, error, "Outputs will keep hidden names. `srmflow urls` lists them.")
        check = "delete"
        try:
            store.remove(path)
        except StorageError as error:
            yield _refused(check, error, "Jobs work all the same, but leftovers stay, as does this probe.")
    except StorageError as error:
        for leftover in paths:
            transfer.discard(store, leftover)
        yield storage_failure(check, error)


def _checksum(store: Store, path: str, expected: str) -> Outcome:
    found = transfer.server_checksum(store, path)
    if found == expected:
        return Outcome("checksum", "ok", "the server's Adler-32 is right")
    if found:
        message = f"the server gives Adler-32 {found} for a file that has {expected}"
        return Outcome("checksum", "failure", message, "Tell the site, or try another protocol.")
    if store.settings.verify == "size":
        return Outcome("checksum", "ok", "the server offers none, so uploads are verified by size only")
    remedy = 'Each upload will be read back. To settle for its size, set verify = "size" under [transfer].'
    return Outcome("checksum", "warning", "the server offers no checksum", remedy)


def _refused(check: str, error: StorageError, consequence: str) -> Outcome:
    if error.fault not in _REFUSED:
        raise error
    return Outcome(check, "warning", error.message, consequence)
