"""Whether a server percent-encodes the destination of a rename, and the names in a listing.

The standard says that it does. Some take both literally, so that `a%20b` names another file there, and a
rename to it reports success. Each server is asked which kind it is, when that first matters.
"""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Sequence
from itertools import islice
from urllib.parse import unquote

from srmflow.storage.backend import Backend, Listing
from srmflow.storage.faults import Fault, StorageError, ignoring
from srmflow.storage.urls import join, server_of


class Spelling:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._lock = threading.Lock()
        self._literal: dict[str, bool] = {}
        self._lists_literally: dict[str, bool] = {}

    def destination(self, url: str) -> str:
        if "%" not in url or ".srmflow-probe-" in url:
            return url
        host = server_of(url)
        with self._lock:
            if host not in self._literal:
                self._literal[host] = self._probe(url.partition("%")[0].rpartition("/")[0])
        if not self._literal[host]:
            return url
        if "%23" in url:  # on its way, the literal spelling may be cut there
            raise StorageError(Fault.UNSUPPORTED, "rename to", url, "this server cannot rename to a `#`")
        return unquote(url)

    def decoded(self, folder: str, listing: Listing) -> Listing:
        """With the true names. One that could lead out of the folder spoils the listing."""
        names = listing.names
        if not self._is_literal(folder, names):
            names = [unquote(name) if "%" in name else name for name in names]
        if bad := [name for name in names if not _is_name(name)]:
            raise StorageError(
                Fault.TRANSIENT, "list", folder, f"it lists the malformed name {bad[0][:200]!r}"
            )
        return listing._replace(names=names)

    def _is_literal(self, folder: str, names: Sequence[str]) -> bool:
        """Whether the server lists names unencoded. It tries which spelling of a few of them exists."""
        server = server_of(folder)
        for name in islice((name for name in names if "%" in name and _is_ambiguous(name)), 3):
            if server not in self._lists_literally and (
                (literal := self._exists(join(folder, name))) != self._exists(join(folder, unquote(name)))
            ):
                self._lists_literally[server] = literal
        return self._lists_literally.get(server, False)

    def _exists(self, url: str) -> bool:
        try:
            return bool(self._backend.stat(url))
        except StorageError as error:
            if error.fault is Fault.TRANSIENT:
                raise
            return False

    def _probe(self, folder: str) -> bool:
        """Whether the server is literal. `folder` needs no encoding."""
        name = f"{folder}/.srmflow-probe-{os.urandom(8).hex()}"
        decoded, literal = f"{name}-", f"{name}%252D"
        try:
            self._backend.write(name, b"")
            self._backend.rename(name, f"{name}%2D")
            with ignoring(Fault.ABSENT):
                self._backend.stat(decoded)
                return False
            self._backend.stat(literal)
            return True
        finally:
            for url in (name, decoded, literal):
                with contextlib.suppress(StorageError):
                    self._backend.remove(url)


def _is_name(name: str) -> bool:
    return name not in (".", "..") and "/" not in name and "\0" not in name


def _is_ambiguous(name: str) -> bool:
    return unquote(name) != name and _is_name(unquote(name))
