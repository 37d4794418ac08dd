"""Parallel storage work that moves a progress bar."""

from collections.abc import Callable, Sequence
from itertools import count
from typing import TypeVar

from srmflow.planning.access import Progress
from srmflow.storage.store import Store

T = TypeVar("T")
U = TypeVar("U")


def tracked(store: Store, function: Callable[[T], U], items: Sequence[T], progress: Progress) -> list[U]:
    """`store.map`, with a report after each item."""
    finished = count(1)

    def one(item: T) -> U:
        result = function(item)
        progress(next(finished), len(items))
        return result

    return store.map(one, items)
