"""The done rule's guard on an object store, where nothing can stop a stalled attempt's upload from landing.

It may land on a final path with the recorded size, so there a file must have the recorded ETag too.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress

from srmflow.manifest import names
from srmflow.manifest.history import History
from srmflow.manifest.markers import mark_etags
from srmflow.manifest.names import NONE, RecordName
from srmflow.manifest.record import File
from srmflow.storage import transfer
from srmflow.storage.backend import ObjectSize, etag_of
from srmflow.storage.faults import Fault, StorageError
from srmflow.storage.retry import Patience
from srmflow.storage.store import Store


def were_uploaded_directly(history: History) -> bool:
    """Whether some attempt has set out to write the task's final paths themselves."""
    return any(name.etags not in ("", NONE) for name in history.records)


def count(history: History, sizes: Mapping[str, int]) -> bool:
    """Whether the ETags of these files matter. In a copy on another kind of storage they do not."""
    return any(isinstance(size, ObjectSize) for size in sizes.values()) and were_uploaded_directly(history)


def confirm(history: History, name: RecordName, sizes: Mapping[str, int]) -> bool:
    """Whether names alone show that these files are the record's, or that sizes are enough."""
    if not count(history, sizes):
        return True
    found = names.digest_of_pairs((path, etag_of(size)) for path, size in sizes.items())
    return found == name.etags or (name.token, found) in history.etags


def strangers(
    store: Store, history: History, name: RecordName, files: Sequence[File], sizes: Mapping[str, int]
) -> list[File]:
    """Those of a record's files whose paths hold other bytes. `sizes` is what stands there.

    Not every server's ETag is the MD5. If the bytes are right all the same, a marker spares a second reading.
    """
    if confirm(history, name, sizes):
        return []
    doubtful = [file for file in files if etag_of(sizes[file.path]) != file.etag]
    wrong = [file for file in doubtful if not _has_its_bytes(store, file, etag_of(sizes[file.path]))]
    found = {path: etag_of(size) for path, size in sizes.items()}
    if doubtful and not wrong and all(found.values()):
        with suppress(StorageError):
            mark_etags(store.waiting(Patience(0)), history.task, name.token, found)
    return wrong


def _has_its_bytes(store: Store, file: File, etag: str) -> bool:
    """Of the object that has this ETag, which must still be there afterwards."""
    try:
        if transfer.server_checksum(store, file.path) not in (None, file.adler32):
            return False
        content, crc32 = transfer.measure_stored(store, file.path, file.size)
    except StorageError as error:
        if error.fault is not Fault.ABSENT:
            raise
        return False
    is_same = content == (file.size, file.adler32) and file.crc32 in (None, crc32)
    return is_same and etag_of(store.size(file.path)) == etag
