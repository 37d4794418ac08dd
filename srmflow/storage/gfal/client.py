"""One call to gfal2, with every way in which it can fail turned into a StorageError."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from typing import Any

from srmflow.storage.credentials import discover
from srmflow.storage.faults import StorageError
from srmflow.storage.gfal.classify import Meaning, blame_credentials, classify, presentable
from srmflow.storage.gfal.process import Reply
from srmflow.storage.gfal.session import ChildEnded
from srmflow.storage.gfal.supervisor import Supervisor
from srmflow.storage.settings import Transfer

_VERBS = {"listdir": "list", "makedirs": "create", "on_tape": "locate", "poll": "poll the recall of"}


class Client:
    def __init__(self, settings: Transfer) -> None:
        self.settings = settings
        self._supervisor = Supervisor(settings)

    def call(
        self,
        operation: str,
        url: str,
        arguments: Sequence[Any] = (),
        *,
        seconds: float | None = None,
        on_part: Callable[[Reply], None] | None = None,
    ) -> Any:
        """Run a method of the child's `Client`. Its arguments are `[url]` unless given."""
        try:
            with self._supervisor.session() as session:
                reply = session.call(operation, arguments or [url], seconds or self.settings.timeout, on_part)
        except ChildEnded as ended:
            raise failure(operation, url, Meaning(ended.fault, ended.detail)) from None
        if reply.kind == "error":
            raise failure(operation, url, classify(operation, url, *reply.value))
        return reply.value

    def close(self) -> None:
        self._supervisor.close()


def failure(operation: str, url: str, seen: Meaning) -> StorageError:
    found = discover()
    fault, detail = blame_credentials(seen, url, found, time.time())
    return StorageError(fault, _VERBS.get(operation, operation), url, presentable(detail, found))
