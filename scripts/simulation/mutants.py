"""The protocol with one of its parts taken out. A simulation that misses these would prove nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

from srmflow.manifest import clearing, etags, names, second_look
from srmflow.manifest.done import judge
from srmflow.manifest.markers import mark_dropped
from srmflow.storage.store import Store
from srmflow.tasks import dropping, surveying
from srmflow.tasks.needs import readers
from srmflow.worker import parking


def _delete_and_then_mark(store: Store, *arguments: Any) -> None:
    store.map(store.remove, arguments[-1])
    mark_dropped(store, *arguments)


_WITHOUT = {
    "fence": (clearing, "fence", lambda store, history, ours: None),
    "clear": (clearing, "clear", lambda store, paths: None),
    "count": (names, "count", lambda records: names.ALONE),
    "etags": (etags, "count", lambda history, sizes: False),
    "parking-key": (parking, "has_key", lambda index, key: True),
    "marker-first": (dropping, "mark_dropped", _delete_and_then_mark),
    "second-reader": (dropping, "readers", lambda *arguments: readers(*arguments)[:1]),
    "second-look": (
        surveying,
        "judge_surely",
        lambda store, cases, all_temp: zip(cases, judge(store, cases), strict=True),
    ),
    "by-name": (second_look, "_lack_outputs", lambda store, cases: True),
    "ledger-check": (Store, "_refuse_if_gone", lambda store: None),
}
PARTS = tuple(_WITHOUT)


@contextmanager
def without(part: str | None) -> Iterator[None]:
    if part is None:
        yield
        return
    with mock.patch.object(*_WITHOUT[part]):
        yield
