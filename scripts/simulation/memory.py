"""Spares the schedules work that they would repeat. Every answer still comes from the product's code."""

import gc
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from unittest import mock

from srmflow.manifest import done, history, names
from srmflow.manifest.fit import fit
from srmflow.manifest.history import History, history_of
from srmflow.manifest.record import Record, decode

_remember = lru_cache(maxsize=256)
_ALLOCATIONS = 50_000
"""Between two collections. By default they would go through the same live objects many times a schedule."""


@contextmanager
def remembering() -> Iterator[None]:
    """These functions are pure, and the oracle asks them the same after every change."""
    histories = _remember(
        lambda task, entries: history_of(task, [(list(one), size) for one, size in entries])
    )
    fits = _remember(
        lambda files, outputs, form, asked: fit(Record("", files, outputs=outputs, format=form), asked)
    )
    replaced = [
        (history, "decode", _remember(decode)),
        (history, "history_of", lambda task, some: histories(task, tuple([(tuple(a), b) for a, b in some]))),
        (History, "unrivalled", property(_remember(vars(History)["unrivalled"].fget))),
        (names, "key", _remember(names.key)),
        (names, "locate", _remember(names.locate)),
        (done, "fit", lambda one, asked: fits(one.files, one.outputs, one.format, tuple(asked))),
    ]
    with ExitStack() as stack:
        for owner, name, function in replaced:
            stack.enter_context(mock.patch.object(owner, name, function))
        stack.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(_ALLOCATIONS)
        yield
