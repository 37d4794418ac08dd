"""The commit protocol, for storage with no lock, no exclusive create and no uniform rename.

docs/design.md explains why each step is there.
"""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import zip_longest

from srmflow.manifest import clearing, names
from srmflow.manifest.direct_uploads import DirectUploads
from srmflow.manifest.done import Expectation, State, Verdict, verdict_of
from srmflow.manifest.history import RETIRED, History, list_history, list_neighbours, read_record
from srmflow.manifest.markers import mark
from srmflow.manifest.names import IN_PLACE, RecordName
from srmflow.manifest.record import File, NewerFormat, Product, Record
from srmflow.manifest.second_look import maybe_hidden
from srmflow.storage import transfer, urls
from srmflow.storage.faults import NOT_ALLOWED, Fault, StorageError
from srmflow.storage.parallel import parallel_map
from srmflow.storage.retry import backoff
from srmflow.storage.store import Store

ROUNDS = 12
"""Records that one attempt may leave in the manifest. A try that leaves none is bounded by patience alone."""
_FLUSHES = 6
"""Writes to a folder at once. They wait for the disk together, and more would fight for the interpreter."""


class HiddenUploads:
    """Uploaded and verified under hidden names before the record, and renamed after it."""

    can_stay_in_place = True
    """They are a result even if the storage lets nothing be set aside or renamed."""

    def __init__(self, store: Store, products: Sequence[Product]) -> None:
        self._store, self._products = store, products
        self._sums = store.map(lambda product: transfer.measure(product.local), products)
        self._files: list[File] = []

    def prepare(self) -> list[File]:
        """Do what must come before each try at a record, and return the record's files."""
        work = zip_longest(self._products, self._sums, self._files)
        self._files = self._store.map(lambda each: _upload(self._store, *each), work)
        return self._files

    def place(self, record: Record, name: RecordName) -> None:
        _place(self._store, record, name)

    def discard(self) -> None:
        """Remove what was uploaded, after a rival's result has won."""
        self._store.map(lambda file: transfer.discard(self._store, str(file.upload)), self._files)


def settle_surely(store: Store, task: str, expect: Expectation, *, was_missing: bool) -> Verdict | None:
    """What an attempt asks first. None if the task is excluded.

    It looks again if there is a sign that the listing has misled, or if the task `was_missing` in the plan.
    """

    def ask(history: History) -> Verdict | None:
        return None if history.excluded else settle(store, history, expect)

    verdict = ask(history := list_history(store, task))
    if not store.may_cut_listings:
        return verdict
    if verdict is None or verdict.state is State.DONE:
        is_doubted = was_missing
    else:
        is_doubted = bool(maybe_hidden(store, [((history, expect, {}), verdict)]))
    if is_doubted and (latest := list_history(store, task, again=True)) != history:
        return ask(latest)
    return verdict


def settle(store: Store, history: History, expect: Expectation) -> Verdict:
    """Judge a task, first finishing the renames of an attempt that committed and then died."""
    verdict = verdict_of(store, history, expect, patient=True)
    if verdict.state is State.NEWER:
        raise NewerFormat(verdict.problems[0].url)
    if verdict.state is not State.UNPLACED or verdict.name is None or verdict.name != history.unrivalled:
        return verdict
    if store.may_cut_listings and (latest := list_history(store, history.task, again=True)) != history:
        return settle(store, latest, expect)  # the record may have a rival
    record = read_record(store, history, verdict.name)
    # A rename may replace a file, and one that is in the way here is somebody else's.
    if any(file.upload and store.stat(file.path) and store.stat(file.upload) for file in record.files):
        return verdict
    _place(store, record, verdict.name)
    return verdict_of(store, list_history(store, history.task), expect, patient=True)


def commit(store: Store, record: Record, products: Sequence[Product], expect: Expectation) -> bool:
    """Store `products`, given in commit order, and make the task done. False if a rival's result won."""
    uploads = DirectUploads(store, products) if urls.is_s3(store.root) else HiddenUploads(store, products)
    record = replace(record, outputs=tuple(expect.targets))
    ours: list[RecordName] = []
    for tries in range(1, ROUNDS + 1):
        files = tuple(uploads.prepare())
        began = store.clock.now()
        verdict = _round(store, replace(record, files=files), expect, uploads, ours)
        if verdict.state is not State.DONE:
            _give_way(store, tries, store.clock.now() - began)
            verdict = settle(store, list_history(store, record.task), expect)
        if verdict.state is State.DONE:
            if verdict.name not in ours:
                uploads.discard()
            return verdict.name in ours
    folder = store.url(names.locate(record.task)[0])
    raise StorageError(Fault.TRANSIENT, "commit to", folder, f"{ROUNDS} records in a row were spoiled")


def _give_way(store: Store, tries: int, round_seconds: float) -> None:
    """Wait before the next try, for up to as long as a rival's round takes, however slow the storage is."""
    longest = min(round_seconds * (tries - 1), store.settings.patience)
    store.clock.sleep(backoff(store.clock, tries) + store.clock.random.uniform(0, longest))


def _upload(store: Store, product: Product, sums: tuple[transfer.Content, str], earlier: File | None) -> File:
    """Upload a product, unless the upload of an earlier round is still there."""
    if earlier and store.size(str(earlier.upload)) == earlier.size:
        return earlier
    content, crc32 = sums
    path, compared = transfer.upload(
        store, product.local, content, lambda: names.beside(product.path, "upload", store.clock.token())
    )
    verified = "checksum" if compared else "size"
    return File(
        product.name, product.path, *content, verified=verified, upload=path, crc32=crc32, mode=product.mode
    )


def _round(
    store: Store,
    record: Record,
    expect: Expectation,
    uploads: HiddenUploads | DirectUploads,
    ours: list[RecordName],
) -> Verdict:
    """One try at a record. Its name, if it comes to that, is added to `ours`."""
    # Looked at before the listing: what appears later is a rival's, and may be a finished result.
    standing = clearing.in_the_way(store, expect.targets, record.files)
    history = list_history(store, record.task)
    if standing and not history.records:  # old files, or a result whose record the listing left out
        history = list_history(store, record.task, again=True)
    if (verdict := settle(store, history, expect)).state is State.DONE:
        return verdict
    listed = names.count(history.records)
    redone = history.retired.intersection(name.token for name in history.records) - history.torn
    record = replace(record, generation=len(redone))
    try:
        if history.records:
            clearing.fence(store, history, set(record.files))
            standing = clearing.after_fence(store, expect.targets, record.files)
        clearing.clear(store, standing)
    except StorageError as error:
        if error.fault not in NOT_ALLOWED or not uploads.can_stay_in_place:
            raise
        # The older records stay whole, so after a drop this one must say that it comes later.
        listed = f"{IN_PLACE}.{len(history.records)}" if history.removals else IN_PLACE
    # Two writers each list after they wrote, so at least one sees the other, and renames nothing.
    name, history = write_record(store, record, listed)
    ours.append(name)
    if history.unrivalled == name and store.may_cut_listings:  # no other listing has so much resting on it
        history = list_history(store, record.task, again=True)
    if history.unrivalled == name:
        uploads.place(record, name)
        history = list_history(store, record.task)
    return verdict_of(store, history, expect, patient=True)


def write_record(store: Store, record: Record, listed: str = names.ALONE) -> tuple[RecordName, History]:
    """The commit point. Returns the task's history after it, where a record that came out bad is not live."""

    def attempt() -> tuple[RecordName, bytes, History]:
        name, data, failure = _put(store, record, listed)
        history = store.retrying(lambda: _list_until_visible(store, record.task, name))
        if name not in history.records:
            raise failure
        return name, data, history

    return _confirm(store, *store.retrying(attempt))


def write_first_records(store: Store, records: Sequence[Record]) -> list[bool]:
    """Write records for tasks of one manifest folder, with one listing for all. Says which are live."""

    def put(record: Record) -> tuple[RecordName, bytes, StorageError]:
        return store.retrying(lambda: _put(store, record, names.ALONE))

    limit = min(store.settings.connections, _FLUSHES if urls.is_local(store.root) else len(records))
    written = parallel_map(put, records, limit)
    histories = list_neighbours(store, [record.task for record in records])

    def is_live(index: int) -> bool:
        name, data, _ = written[index]
        if name not in (history := histories[index]).records:  # it may only show late
            history = store.retrying(lambda: _list_until_visible(store, history.task, name))
        name, history = (
            _confirm(store, name, data, history)
            if name in history.records
            else write_record(store, records[index])
        )
        return name in history.live

    return store.map(is_live, range(len(records)))


def _put(store: Store, record: Record, listed: str) -> tuple[RecordName, bytes, StorageError]:
    """Try once to write a record. Returns the error to raise if no listing then shows it."""
    name, data = record.encode(listed, store.clock.token())
    path = History(record.task).path(name)
    try:
        store.create(path, lambda url: store.backend(path).write(url, data))
    except StorageError as error:
        if error.fault not in (Fault.TRANSIENT, Fault.ABSENT):
            raise
        return name, data, StorageError(Fault.TRANSIENT, "write", store.url(path), error.detail)
    return name, data, StorageError(Fault.CORRUPT, "write", store.url(path), "it vanished")


def _confirm(store: Store, name: RecordName, data: bytes, history: History) -> tuple[RecordName, History]:
    checksum = f"{zlib.adler32(data):08x}"
    if name in history.live and transfer.checksum(store, history.path(name), len(data)) != checksum:
        mark(store, history.task, RETIRED, name.token, "corrupted on the way")
        history = history._replace(retired=history.retired | {name.token})
    return name, history


def _list_until_visible(store: Store, task: str, name: RecordName) -> History:
    history = store.look_until(lambda: list_history(store, task), lambda seen: name in seen.records)
    if name not in history.records and store.stat(history.path(name)):
        folder = store.url(names.locate(task)[0])
        raise StorageError(Fault.TRANSIENT, "list", folder, "the listing lacks a record that is there")
    return history


def _place(store: Store, record: Record, name: RecordName) -> None:
    """Rename the uploads to their final paths. Whether that made the task done is for the done rule."""

    def rename(file: File) -> bool:
        return store.move(str(file.upload), partial(str, file.path))

    def arrives(file: File) -> bool:
        """An upload that is gone may have been fenced."""
        return rename(file) or bool(store.stat(file.path, expected=True))

    files = [file for file in record.files if file.upload]
    try:
        if all(store.map(arrives, files[:-1])):
            store.map(rename, files[-1:])  # a reader who finds this one knows that the others were renamed
    except StorageError as error:
        if error.fault in NOT_ALLOWED:
            mark(store, record.task, IN_PLACE, name.token, "the storage allows no rename")
        elif error.fault is not Fault.EXISTS:
            raise
