"""How long the command and a worker take to start."""

import itertools
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Mapping
from pathlib import Path

from testgrid.tools import tool

from benchmarks.bench import Bench
from benchmarks.measure import Contender, compare

_CAMPAIGN = """
name = "bench"
storage = "store"

[events]
count = 10000
command = ["sh", "-c", "echo {event} > out"]
outputs = { out = "ev{event}.dat" }
"""


def against_bare_python(bench: Bench) -> None:
    contenders = {
        "python -c pass": Contender([sys.executable, "-c", "pass"]),
        "srmflow --help": Contender(["srmflow", "--help"], "Commands"),
    }
    compare("Starting", contenders, 4 * bench.runs + 1)


def workers_everywhere(bench: Bench) -> None:
    """The CPU time of one job with an empty event, on machines that differ from the submit host."""
    folder, old = bench.work / "start", {"SRMFLOW_PYTHON": str(tool("py39/bin/python"))}
    folder.mkdir(parents=True)
    (folder / "srmflow.toml").write_text(_CAMPAIGN)
    cache = {"XDG_CACHE_HOME": str(folder / "cache")}
    for arguments in (["run", "0"], ["plan"]):
        subprocess.run(
            ["srmflow", *arguments], cwd=folder, env=os.environ | old | cache, check=True, capture_output=True
        )
    plan = max(folder.glob(".srmflow/bench/plan-*"))
    worker, own = plan / "srmflow-worker", {"SRMFLOW_PYTHON": sys.executable}
    lacking = _without_bytecode(worker, folder / "lacking")
    machines = {
        "the submitter's Python": (worker, own),
        "another time zone": (worker, own | {"TZ": "XYZ-9"}),
        "Python 3.9": (worker, old),
        "3.9, not on the submit host": (lacking, old | cache),
        "  and with no shared home": (lacking, old | {"XDG_CACHE_HOME": "/nowhere"}),
    }
    events, runs = itertools.count(1), 20 * bench.runs + 1  # fewer differ by a tenth
    times: dict[str, list[float]] = {name: [] for name in machines}
    for name, (program, variables) in list(machines.items()) * (runs + 1):
        times[name].append(
            _cpu_seconds([program, "job", plan / "job.json", f"events/{next(events)}"], variables)
        )
    medians = {name: statistics.median(times[name][1:]) for name in machines}
    print(f"\nA job's CPU time, median of {runs}")
    for name, seconds in medians.items():
        print(f"  {name:<28}{seconds:8.3f} s{seconds / next(iter(medians.values())):7.2f}x", flush=True)


def _without_bytecode(worker: Path, copy: Path) -> Path:
    with zipfile.ZipFile(worker) as source:
        copy.write_bytes(worker.read_bytes()[: source.infolist()[0].header_offset])
        with zipfile.ZipFile(copy, "a") as target:
            for entry in source.infolist():
                if not entry.filename.startswith("bytecode/") or entry.filename == "bytecode/index":
                    target.writestr(entry.filename, source.read(entry), entry.compress_type)
    copy.chmod(0o755)
    return copy


def _cpu_seconds(command: list[str | Path], variables: Mapping[str, str]) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        ended = subprocess.run(command, cwd=scratch, env={**os.environ, **variables}, capture_output=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if ended.returncode or b": done" not in ended.stderr:
        raise SystemExit(f"bench: {command} did not finish its event: {ended.stderr.decode()}")
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
