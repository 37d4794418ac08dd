"""Assertions that the storage tests share."""

import contextlib
import time
from collections.abc import Callable, Iterator

import pytest

from srmflow.storage.faults import Fault, StorageError

REMOTE = ("root", "davs", "gsiftp", "srm")
BY_GFAL2 = ("root", "gsiftp", "srm")
WAYS = [*(("gfal2", protocol) for protocol in BY_GFAL2), ("native-root", "root"), ("native-davs", "davs")]
"""Each client, with each protocol that it speaks."""


@contextlib.contextmanager
def fails(fault: Fault, match: str | None = None) -> Iterator[pytest.ExceptionInfo[StorageError]]:
    with pytest.raises(StorageError, match=match) as caught:
        yield caught
    assert caught.value.fault is fault, caught.value


def eventually(condition: Callable[[], object], seconds: float = 30) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
