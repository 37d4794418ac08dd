"""Picks the backend for a URL, and starts gfal2 only when a grid URL needs it."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING, cast

from srmflow.storage import urls
from srmflow.storage.backend import Backend
from srmflow.storage.folder import FolderBackend
from srmflow.storage.parallel import in_background
from srmflow.storage.settings import Transfer
from srmflow.storage.trace import Traced, is_verbose

if TYPE_CHECKING:
    from srmflow.storage.gfal.backend import Gfal2Backend

_early: dict[Transfer, Backends] = {}


def start_early(root: str, settings: Transfer) -> None:
    """Start gfal2 for the next `backends_for` these settings. If none comes, it ends with this process."""
    backend = _early.setdefault(settings, Backends(settings)).grid()
    if root.startswith("root"):  # its slow login serves all later calls
        in_background(lambda: backend.stat(root))


def backends_for(settings: Transfer) -> Backends:
    return _early.pop(settings, None) or Backends(settings)


class Backends:
    def __init__(self, settings: Transfer) -> None:
        self._settings = settings
        self._folder = FolderBackend()
        self._grid: Gfal2Backend | None = None
        self._lock = threading.Lock()
        self._verbose = is_verbose()

    def of(self, url: str) -> Backend:
        backend: Backend = self._folder if urls.is_local(url) else self.grid()
        return cast(Backend, Traced(backend)) if self._verbose else backend

    def grid(self) -> Gfal2Backend:
        with self._lock:
            if self._grid is None:
                from srmflow.storage.gfal.backend import Gfal2Backend

                self._grid = Gfal2Backend(self._settings)
            return self._grid

    def close(self) -> None:
        if self._grid is not None:
            self._grid.close()
