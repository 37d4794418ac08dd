"""What a soak left behind, counted from the storage's folder and the payloads' own notes."""

import contextlib
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from testgrid.soak.faults import Fault, Schedule

Executions = Counter[int]
"""By event."""


def executions(folder: Path) -> Executions:
    return Counter({int(file.name): file.stat().st_size for file in folder.iterdir()})


def repeated(beginnings: Executions, runs: Executions) -> list[tuple[int, int]]:
    """The executions that another one followed, numbered as in a schedule."""
    return [
        *((event, 0) for event, count in beginnings.items() for _ in range(1, count)),
        *((event, run) for event, last in runs.items() for run in range(1, last)),
    ]


def fault_table(kinds: Sequence[Fault], again: Sequence[tuple[int, int]], faults: Schedule) -> Iterator[str]:
    hits, reruns = Counter(faults.values()), Counter(map(faults.get, again))
    yield "| Fault | Executions hit | Payload ran again |\n|---|---|---|"
    yield from (f"| {fault.name} | {hits[fault]} | {reruns[fault]} |" for fault in kinds)


def needless_reruns(again: Sequence[tuple[int, int]], faults: Schedule) -> list[tuple[int, int]]:
    """The executions that were repeated although their bytes were not lost."""
    lost = Counter(execution for execution, fault in faults.items() if fault.loses_bytes)
    return sorted(Counter(again) - lost)


def wrong_outputs(storage: Path, suffixes: str, events: int, runs: Executions) -> list[int]:
    """Events whose outputs do not all come from their last execution. This asks srmflow nothing."""

    def first_line(event: int, suffix: str) -> bytes:
        with contextlib.suppress(OSError), (storage / f"ev{event}.{suffix}").open("rb") as file:
            return file.readline(100)
        return b""

    return [
        event
        for event in range(events)
        if any(first_line(event, one) != b"event %d run %02d\n" % (event, runs[event]) for one in suffixes)
    ]


def checkpoints(storage: Path) -> list[str]:
    return [path.name for path in storage.glob("_srmflow/_checkpoints/**/*") if path.is_file()]


def cpu_seconds() -> float:
    """Of everything in the sandbox: workers, servers and the scheduler, living or reaped."""
    ticks = 0
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            ticks += sum(map(int, stat.read_text().rpartition(")")[2].split()[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")
