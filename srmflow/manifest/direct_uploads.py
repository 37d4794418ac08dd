"""The commit's uploads on an object store. They go straight to the final paths, after the record.

An object appears whole or not at all, so it needs no hidden name. `etags` stands in for the fence.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, cast

from srmflow.manifest.history import list_history
from srmflow.manifest.markers import mark_etags
from srmflow.manifest.names import RecordName
from srmflow.manifest.record import File, Product, Record
from srmflow.storage.backend import etag_of
from srmflow.storage.faults import Fault, StorageError
from srmflow.storage.s3 import digests
from srmflow.storage.store import Store

if TYPE_CHECKING:
    from srmflow.storage.s3.backend import S3Backend


class _Overtaken(Exception):
    """Another attempt has written a record since."""


class DirectUploads:
    can_stay_in_place = False

    def __init__(self, store: Store, products: Sequence[Product]) -> None:
        self._store, self._products = store, products
        self._sums = store.map(_measure, products)

    def prepare(self) -> list[File]:
        return [
            File(one.name, one.path, sums.size, sums.adler32, crc32=sums.crc32, mode=one.mode, etag=sums.etag)
            for one, sums in zip(self._products, self._sums)
        ]

    def place(self, record: Record, name: RecordName) -> None:
        """Upload the files. The done rule then tells whether that worked."""

        def put(index: int) -> str:
            return self._put(index, record.task, name)

        try:
            etags = self._store.map(put, range(len(record.files)))
        except _Overtaken:
            return
        if all(etags) and etags != [file.etag for file in record.files]:
            mark_etags(self._store, record.task, name.token, dict(zip(record.sizes, etags)))

    def discard(self) -> None:
        """Do nothing: no file of ours is hidden, and what stands at a final path may be the rival's."""

    def _put(self, index: int, task: str, name: RecordName) -> str:
        """The object's ETag, or nothing if the server may have stored other bytes than it was sent."""
        store, (_, local, path, _), sums = self._store, self._products[index], self._sums[index]
        tries = itertools.count()

        def attempt() -> str:
            if next(tries):
                if (size := store.size(path)) is not None:  # perhaps only the reply was lost
                    return sums.etag if etag_of(size) == sums.etag else ""
                if list_history(store, task).unrivalled != name:
                    raise _Overtaken
            try:
                with store.streams:
                    return cast("S3Backend", store.backend(path)).put(local, store.url(path), sums)
            except StorageError as error:
                if error.fault is Fault.EXISTS:
                    return ""
                if error.fault is Fault.ABSENT:
                    raise StorageError(Fault.TRANSIENT, "upload", error.url, error.detail) from None
                raise

        return store.retrying(attempt)


def _measure(product: Product) -> digests.Digests:
    with product.local.open("rb") as file:
        return digests.measure(file)
