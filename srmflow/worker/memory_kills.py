"""Counts the processes that Linux has killed for want of memory in this job's control group.

A scheduler's limit may kill a single process, and a script that passes over that still exits with 0.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_OWN_GROUPS = Path("/proc/self/cgroup")
_MOUNT = Path("/sys/fs/cgroup")


def memory_kills() -> int:
    """The count so far, or 0 where the system does not say."""
    with suppress(OSError):
        for counter in _counters():
            if counter.exists():
                found = re.search(r"^oom_kill (\d+)$", counter.read_text(), re.MULTILINE)
                return int(found[1]) if found else 0
    return 0


def _counters() -> Iterator[Path]:
    """The files that may count them, nearest first. The job's own group may have no memory controller."""
    for line in _OWN_GROUPS.read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        group = Path(path.lstrip("/"))
        for folder in (group, *group.parents):
            if "memory" in controllers.split(","):  # version 1
                yield _MOUNT / controllers / folder / "memory.oom_control"
            elif not controllers:
                yield _MOUNT / folder / "memory.events"
