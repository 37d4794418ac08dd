"""Logs each storage call to the logger `srmflow.storage`, at the level DEBUG. `-v` shows that."""

from __future__ import annotations

import os
import sys
import time
from typing import Any, Callable

from srmflow.storage.faults import StorageError

VERBOSE = "SRMFLOW_VERBOSE"
"""Set by `-v`. It is a variable so that the workers which a command starts inherit it."""

_LOGGER = "srmflow.storage"


def is_verbose() -> bool:
    return os.environ.get(VERBOSE, "0") not in ("", "0")


def is_wanted() -> bool:
    """Whether calls are logged: by `-v`, which this puts into effect, or by a program's own logging."""
    if not (is_verbose() or "logging" in sys.modules):
        return False  # and a worker is spared the import
    import logging

    log = logging.getLogger(_LOGGER)
    if is_verbose() and not log.handlers:
        log.addHandler(logging.StreamHandler())
        log.setLevel(logging.DEBUG)
    return log.isEnabledFor(logging.DEBUG)


class Traced:
    """Stands for a backend."""

    def __init__(self, backend: object) -> None:
        import logging

        self._backend = backend
        self._log = logging.getLogger(_LOGGER)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        def call(*arguments: object) -> Any:
            started, outcome = time.monotonic(), "ok"
            try:
                return getattr(self._backend, name)(*arguments)
            except StorageError as error:
                outcome = error.fault.value
                raise
            finally:
                urls = " ".join(repr(argument) for argument in arguments if isinstance(argument, str))
                self._log.debug("%s %s: %s (%.3f s)", name, urls, outcome, time.monotonic() - started)

        return call
