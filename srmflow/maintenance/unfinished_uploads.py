"""The parts that a killed job leaves on S3. No listing shows them, and they count against the quota."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, cast

from srmflow.storage import urls
from srmflow.storage.backend import UnfinishedUpload
from srmflow.storage.faults import NOT_ALLOWED, Fault, ignoring
from srmflow.storage.store import Store

if TYPE_CHECKING:
    from srmflow.storage.s3.backend import S3Backend

SAFE_AGE = 7 * 86400.0
"""Seconds. Aborting an upload while it is being completed makes some servers lose the object."""


def find_unfinished(store: Store, older_than: float) -> list[UnfinishedUpload]:
    """The unfinished uploads below `storage`. None if the keys may not ask."""
    if urls.is_s3(store.root):
        with ignoring(*NOT_ALLOWED, Fault.ABSENT):
            found = store.retrying(lambda: _backend(store).unfinished_uploads(store.root))
            return [one for one in found if 0 < one.began <= store.clock.now() - older_than]
    return []


def abort(store: Store, uploads: Iterable[UnfinishedUpload]) -> None:
    store.map(lambda upload: store.retrying(lambda: _backend(store).abort(upload)), uploads)


def _backend(store: Store) -> "S3Backend":
    return cast("S3Backend", store.backend(""))
