"""Starts gfal2 before the campaign's loader is imported, since each takes a third of a small plan's time."""

import tomllib
from contextlib import suppress
from pathlib import Path

from srmflow.errors import UsageError
from srmflow.storage import urls
from srmflow.storage.registry import start_early
from srmflow.storage.settings import Transfer
from srmflow.tasks.durations import seconds

_PEEK = 1 << 16


def head_start(file: Path, connections: int | None) -> None:
    """Start the client that the file seems to need. A wrong guess goes unused."""
    with suppress(OSError, ValueError, TypeError, KeyError, AttributeError, RecursionError, UsageError):
        if not file.is_file() or file.stat().st_size > _PEEK:  # a pipe can be read only once
            return
        table = tomllib.loads(file.read_text("utf-8-sig"))
        given = table.get("transfer", {}) | ({"connections": connections} if connections else {})
        given |= {name: seconds(str(given[name])) for name in given.keys() & {"timeout", "patience"}}
        if not urls.is_local(root := urls.normalise(table["storage"])):
            start_early(root, Transfer(**given))
