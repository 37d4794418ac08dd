"""Parks a finished result on the `fallback` storage, and brings it back for a later attempt to commit.

A parked result is a last checkpoint that holds the outputs. Its task stays unfinished, so the done rule
never hears of it. The files are sent first, and then an index that names them.
"""

from __future__ import annotations

import json
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from srmflow.manifest import names
from srmflow.manifest.record import Product, Record
from srmflow.storage import transfer
from srmflow.storage.backend import Entry
from srmflow.storage.faults import StorageError
from srmflow.storage.retry import Patience
from srmflow.storage.seen import SeenEntries
from srmflow.storage.store import Store
from srmflow.tasks.spec import Spec
from srmflow.worker import checkpoint
from srmflow.worker.checksummed import ChecksummedFile
from srmflow.worker.streams import say

FOLDER = f"{names.ROOT}/_parked"
_INDICES, _FILES = "indices", "files"
_SECONDS_TO_ASK = 10.0


class Computed(NamedTuple):
    """What one run of the payload has made, ready for its commit."""

    record: Record
    products: Sequence[Product]


@dataclass(frozen=True)
class Parking:
    """One campaign's place on a fallback storage, which several campaigns may share."""

    store: Store
    campaign: str

    @classmethod
    def of(cls, store: Store, spec: Spec) -> Parking | None:
        """The campaign's parking, over the connections of its own `store`. None if there is no `fallback`."""
        if not spec.fallback:
            return None
        settings = replace(store.settings, verify="checksum")
        spare = replace(store, root=spec.fallback, manifest="", settings=settings, seen=SeenEntries())
        return cls(spare, spec.name)

    def park(self, computed: Computed, key: str) -> None:
        """Send the result, and verify each file. `key` digests all that the result depends on."""
        record, products = computed
        sent: list[ChecksummedFile] = []

        def send(product: Product) -> dict[str, Any]:
            stored = checkpoint.send(self.store, record.task, product.local, top=self._top(_FILES))
            sent.append(stored)
            place = {"name": product.name, "path": product.path, "mode": product.mode}
            return {**place, "parked": stored.path, "content": stored.content}

        try:
            files = self.store.map(send, products)
        except StorageError:  # a part is of no use, and takes the room of another job's whole
            self.store.map(lambda stored: transfer.discard(self.store, stored.path), sent)
            raise
        fields = {"files": files, "about": record.about, "folders": record.folders, "metrics": record.metrics}
        with tempfile.TemporaryDirectory(prefix="srmflow-") as scratch:
            (index := Path(scratch, "index")).write_text(json.dumps(fields))
            checkpoint.send(self.store, record.task, index, key, top=self._top(_INDICES))

    def restore(self, record: Record, key: str, folder: Path) -> Computed | None:
        """The result that was parked with this key, as files in `folder`, if it can be had whole."""
        try:
            indices = [one for one in self._indices(record.task) if has_key(one, key)]
        except StorageError as error:  # the campaign must not stand still for its spare storage
            say(f"{record.task}: the fallback cannot say if a result is parked: {error.message}")
            return None
        for index in indices:
            try:
                return self._fetch(index, record, folder)
            except StorageError as error:
                say(f"{record.task}: passing over a parked result: {error.message}")
        return None

    def forget(self, task: str) -> None:
        """Delete what is parked of a task that is done. What this misses, `clean` removes."""
        with suppress(StorageError):
            if indices := self._indices(task):
                for stored in indices:
                    transfer.discard(self.store, stored.path)
                files = checkpoint.of_task(self.store, task, self._top(_FILES))
                self.store.map(lambda stored: transfer.discard(self.store, stored.path), files)

    def tasks(self) -> set[str]:
        """The tasks that have a parked result."""
        return {task for task, _, _ in self._walk(_INDICES)}

    def files(self) -> list[tuple[str, str, Entry]]:
        """The task, full address and entry of all that is parked. The indices come first."""
        return [*self._walk(_INDICES), *self._walk(_FILES)]

    def _walk(self, part: str) -> Iterator[tuple[str, str, Entry]]:
        for task, path, entry in checkpoint.of_all_tasks(self.store, self._top(part)):
            if "~" in path.rpartition("/")[2]:
                yield task, self.store.url(path), entry

    def _top(self, part: str) -> str:
        return f"{FOLDER}/{self.campaign}/{part}"

    def _indices(self, task: str) -> list[ChecksummedFile]:
        """A task's parked indices. Every job asks, so a fallback that is down gets little time."""
        return checkpoint.of_task(self.store.waiting(Patience(_SECONDS_TO_ASK)), task, self._top(_INDICES))

    def _fetch(self, index: ChecksummedFile, record: Record, folder: Path) -> Computed:
        index.fetch(self.store, folder / "index")
        fields = json.loads((folder / "index").read_bytes())

        def fetch(numbered: tuple[int, dict[str, Any]]) -> Product:
            number, file = numbered
            transfer.download(self.store, file["parked"], local := folder / str(number), *file["content"])
            return Product(file["name"], local, file["path"], file["mode"])

        products = self.store.map(fetch, enumerate(fields["files"]))
        folders = tuple(fields["folders"])
        return Computed(
            replace(record, about=fields["about"], folders=folders, metrics=fields["metrics"]), products
        )


def has_key(index: ChecksummedFile, key: str) -> bool:
    """Whether a result was parked for just this code, these inputs and this seed."""
    return index.label.partition("~")[2] == key
