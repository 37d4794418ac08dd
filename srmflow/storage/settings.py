"""How to talk to the storage: the campaign's `[transfer]` table."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Transfer:
    connections: int = 24
    """Storage calls that one process has in progress at once."""
    streams: int = 4
    """How many of those may move files."""
    timeout: float = 120.0
    """Seconds for one call. A copy gets a second more for each megabyte, and a checksum ten times as long."""
    patience: float = 3600.0
    """Seconds for which a worker that holds a result goes on trying to store it."""
    starts_per_second: float = 20.0
    """Workers that start together spread their first call so that the storage sees about this rate."""
    verify: Literal["checksum", "size"] = "checksum"
    """On a server without checksums: read each upload back, or settle for its size."""
    client: Literal["auto", "gfal2", "native"] = "auto"
    """For XRootD, which has two clients."""
    gfal2_python: str = ""
    gfal2_setup: str = ""
