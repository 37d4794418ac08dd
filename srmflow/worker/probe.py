"""Does with a few small files all that a job will do with its outputs and its records."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from srmflow.manifest import names
from srmflow.storage import transfer, urls
from srmflow.storage.faults import NOT_ALLOWED, Fault, StorageError
from srmflow.storage.store import RECORDS_ON_TAPE, Store
from srmflow.tasks import ledger
from srmflow.worker.outcome import CheckResult, storage_failure

_LISTED = ("a", "b", "c", ".d")
"""Several, so that a cluster spreads them over its servers."""


def probe(store: Store) -> Iterator[CheckResult]:
    """Try the storage, and yield an outcome for each step. It ends at the first failure."""
    for part in (_outputs, _records, _tape):
        for outcome in part(store):
            yield outcome
            if outcome.status == "failure":
                return


def _outputs(store: Store) -> Iterator[CheckResult]:
    data = os.urandom(1024)
    paths: list[str] = []

    def new_name() -> str:
        paths.append(names.beside("probe", "upload", store.clock.token()))  # so that `clean` knows it
        return paths[-1]

    check = "write"
    try:
        is_new = store.stat("") is None
        for root in dict.fromkeys(filter(None, (store.root, store.manifest))):
            if not urls.is_local(root):
                yield CheckResult("client", "ok", f"{store.backends.client_of(root).name} reaches {root}")
        path = store.write(new_name, data)
        yield CheckResult(check, "ok", f"{store.root} (new)" if is_new else store.root)
        with tempfile.TemporaryDirectory(prefix="srmflow-") as folder:
            local = Path(folder, "probe")
            local.write_bytes(data)
            content = transfer.Content.of(local)
            check = "read"
            transfer.download(store, path, local, content.size, content.adler32)
        yield CheckResult(check, "ok", "the same bytes came back")
        check = "checksum"
        yield _checksum(store, path, content.adler32)
        check = "rename"
        try:
            store.move(path, new_name)
            path = paths[-1]
            yield CheckResult(check, "ok", "outputs will get their final names")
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


def _records(store: Store) -> Iterator[CheckResult]:
    """Try what a job does with its records: list a folder before it exists, write there, and see it."""
    folder = f"{names.ROOT}/_check-{store.clock.token()}"
    written: list[str] = []

    def write(name: str) -> None:
        written.append(store.write(lambda: f"{folder}/{name}{store.clock.token()}", b"\n"))

    def unlisted() -> list[str]:
        sizes = store.sizes(folder)
        return [name for name in (path.rpartition("/")[2] for path in written) if sizes.get(name) != 1]

    try:
        if _left_behind(store):
            message = f"the records are in {urls.join(store.root, names.ROOT)}, not at `manifest`"
            yield CheckResult("list", "failure", message, f"Move that folder to {store.url(names.ROOT)}.")
            return
        store.sizes(folder)
        write(_LISTED[0])
        store.map(write, _LISTED[1:])
        lacking = store.look_until(unlisted, lambda some: all(name[0] == "." for name in some))
        if any(name[0] != "." for name in lacking):
            detail = f"{len(lacking)} of the {len(written)} that were just written do not show"
            raise StorageError(Fault.PARTIAL, "list", store.url(folder), detail)
        if lacking and not store.manifest:
            remedy = "Jobs work all the same, but `clean` finds no leftovers, and no input can be a folder."
            yield CheckResult("list", "warning", "listings leave out names that start with a dot", remedy)
        else:
            yield CheckResult(
                "list", "ok", f"a new folder in {store.url(names.ROOT)} shows what was written to it"
            )
    except StorageError as error:
        yield storage_failure("list", error)
    finally:
        store.map(lambda path: transfer.discard(store, path), written)
        with suppress(StorageError):
            store.backend(folder).remove_folder(store.url(folder))


def _left_behind(store: Store) -> bool:
    """Whether `manifest` was set after the campaign began."""
    if not store.manifest or store.sizes(ledger.FOLDER):
        return False
    old = store.listing_if_any(urls.join(store.root, ledger.FOLDER))
    return bool(old and old.names)


def _tape(store: Store) -> Iterator[CheckResult]:
    """Warn if records go to tape. The ledger's first entry is the oldest, and so the first to show it."""
    try:
        oldest = [store.url(f"{ledger.FOLDER}/{name}") for name in sorted(store.sizes(ledger.FOLDER))[:1]]
        if oldest and store.backend(ledger.FOLDER).offline(oldest, True):
            message = f"{store.url(names.ROOT)} is copied to tape, and may leave the disk"
            yield CheckResult("tape", "warning", message, RECORDS_ON_TAPE)
    except StorageError as error:
        yield CheckResult(
            "tape", "warning", error.message, "Files on tape cannot be recalled. Tell the site."
        )


def _checksum(store: Store, path: str, expected: str) -> CheckResult:
    try:
        found = transfer.server_checksum(store, path, insist=True)
    except StorageError as error:
        return _refused("checksum", error, "Jobs work all the same, but an audit needs `--level read`.")
    if found == expected:
        return CheckResult("checksum", "ok", "the server's Adler-32 is right")
    if found:
        message = f"the server gives Adler-32 {found} for a file that has {expected}"
        return CheckResult("checksum", "failure", message, "Tell the site, or try another protocol.")
    if store.settings.verify == "size":
        return CheckResult("checksum", "ok", "the server offers none, so uploads are verified by size only")
    remedy = 'Each upload will be read back. To settle for its size, set verify = "size" under [transfer].'
    return CheckResult("checksum", "warning", "the server offers no checksum", remedy)


def _refused(check: str, error: StorageError, consequence: str) -> CheckResult:
    if error.fault not in NOT_ALLOWED:
        raise error
    return CheckResult(check, "warning", error.message, consequence)
