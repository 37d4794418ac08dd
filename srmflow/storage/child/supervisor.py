"""Keeps a child at hand that is alive and holds the current credentials."""

from __future__ import annotations

import contextlib
import os
import threading
from collections import Counter
from collections.abc import Iterator, Sequence

from srmflow.storage.child.launch import launches
from srmflow.storage.child.session import ChildSession
from srmflow.storage.classify import Trouble
from srmflow.storage.credentials import Credential, discover
from srmflow.storage.faults import Fault
from srmflow.storage.settings import Transfer

_MIN_START_SECONDS = 30  # a cold CVMFS cache is slow, however short the timeout for storage calls
_CLOSED = "the connection was closed on this side"


class Supervisor:
    def __init__(self, package: str, settings: Transfer, *, token: bool = True) -> None:
        self._token = token
        self._package = package
        self._settings = settings
        self._lock = threading.RLock()
        self._closed = False
        self._users: Counter[ChildSession] = Counter()
        self._offered = self._credentials()
        self._current = self._start(None)

    @contextlib.contextmanager
    def session(self) -> Iterator[ChildSession]:
        """The child for one call. A new credential gets a new one, since the libraries keep their logins.

        The old child first finishes the calls that it has.
        """
        with self._lock:
            if self._closed:
                raise Trouble(Fault.TRANSIENT, _CLOSED)
            offered = self._credentials()
            if self._current.ended or offered != self._offered:
                self._offered = offered
                self._current = self._start(self._current)
            session = self._current
            self._users[session] += 1
            self._end_unused()
        try:
            yield session
        finally:
            with self._lock:
                self._users[session] -= 1
                self._end_unused()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for session in list(self._users):
                session.end(_CLOSED)

    def _credentials(self) -> list[Credential]:
        return _worth_offering([one for one in discover() if self._token or one.kind != "token"])

    def _start(self, previous: ChildSession | None) -> ChildSession:
        ways = launches(self._package, self._settings, os.environ, self._offered, token=self._token)
        if previous is not None:
            ways.sort(key=lambda way: way != previous.launch)
        session = ChildSession(ways, max(self._settings.timeout, _MIN_START_SECONDS))
        self._users[session] = 0
        return session

    def _end_unused(self) -> None:
        for session, users in list(self._users.items()):
            if self._closed or (not users and session is not self._current):
                session.end(_CLOSED)
            if not users and session.ended:
                del self._users[session]


def _worth_offering(found: Sequence[Credential]) -> list[Credential]:
    """The live credentials, or else all. A server may turn down a good one that comes with a dead one."""
    return [credential for credential in found if not credential.problem()] or list(found)
