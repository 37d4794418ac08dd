"""Times whole processes, and prints how they compare."""

import contextlib
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple


class Contender(NamedTuple):
    command: Sequence[str]
    expect: str = ""
    """A pattern that its output must hold, so that a wrong answer wins no race."""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def compare(
    title: str, contenders: Mapping[str, Contender], runs: int, reset: Callable[[], None] = lambda: None
) -> dict[str, Cost]:
    """They take turns. A first round warms the caches and measures memory, which would disturb the clock."""
    memory: dict[str, float] = {}
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for name, contender in contenders.items():
        reset()
        memory[name] = run(contender, watch=True).megabytes
    for name, contender in list(contenders.items()) * runs:
        reset()
        times[name].append(run(contender).seconds)
    costs = {name: Cost(statistics.median(times[name]), memory[name]) for name in contenders}
    first = next(iter(costs.values())).seconds
    print(f"\n{title}, median of {runs}")
    for name, (seconds, megabytes) in costs.items():
        spread = f"({min(times[name]):.2f}-{max(times[name]):.2f})"
        print(
            f"  {name:<28}{seconds:8.3f} s {spread:<16}{seconds / first:7.2f}x{megabytes:7.0f} MB", flush=True
        )
    return costs


def compare_once(
    title: str, contenders: Mapping[str, Contender], reset: Callable[[], None] = lambda: None
) -> None:
    """For work that takes minutes, where a cold cache hardly counts."""
    print(f"\n{title}, one run")
    first = None
    for name, contender in contenders.items():
        reset()
        seconds = run(contender).seconds
        first = first or seconds
        print(f"  {name:<28}{seconds:8.1f} s{seconds / first:7.2f}x", flush=True)


def run(contender: Contender, *, watch: bool = False) -> Cost:
    peaks: dict[int, int] = {}
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as output:
        started = time.perf_counter()
        with subprocess.Popen(contender.command, cwd=folder, stdout=output, stderr=output) as process:
            while watch and process.poll() is None:
                peaks = _live_peaks(process.pid, peaks)
                time.sleep(0.005)
        seconds = time.perf_counter() - started
        output.seek(0)
        text = output.read()
    if process.returncode or not re.search(contender.expect, text):
        outcome = f"should print {contender.expect!r}, and ended with status {process.returncode}"
        raise SystemExit(f"bench: {contender.command} {outcome}:\n{text}")
    return Cost(seconds, sum(peaks.values()) * 1024 / 1e6)


def _live_peaks(root: int, best: dict[int, int]) -> dict[int, int]:
    """The high-water marks, in KiB, of the processes that are alive together, if they beat `best`."""
    peaks = {}
    for pid in _family(root):
        with contextlib.suppress(OSError):
            if found := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()):
                peaks[pid] = int(found[1])
    return max(peaks, best, key=lambda some: sum(some.values()))


def _family(pid: int) -> Iterator[int]:
    yield pid
    with contextlib.suppress(OSError):
        for file in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in file.read_text().split():
                yield from _family(int(child))
