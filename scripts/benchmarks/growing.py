"""What one job costs in a campaign of ten times the size."""

import os
import resource
import statistics
import subprocess
import sys
import zlib
from pathlib import Path

from benchmarks.bench import Bench
from srmflow.campaign.load import load_campaign
from srmflow.manifest import names
from srmflow.manifest.record import File, Record
from srmflow.planning.access import bind_seeds, opened
from srmflow.tasks.fingerprints import Fingerprints

_SIZES = (2_000, 20_000)
_HEAD = """
name = "bench"
storage = "store"
[events]
command = ["sh", "-c", "echo 1 > out"]
"""
_LIST = """
files = "list"
stage = false
outputs = { out = "ev/{event}" }
"""
_TEMP = """
count = COUNT
outputs = { out = { to = "ev/{event}", temp = true } }
[steps.calibrate]
after = ["events"]
min_complete = "90%"
command = ["sh", "-c", "echo 1 > out"]
outputs = { out = "constants" }
[steps.apply]
after = ["events", "calibrate"]
per = ["event"]
command = ["sh", "-c", "echo 1 > out"]
outputs = { out = "applied/{event}" }
"""


def at_ten_times_the_size(bench: Bench) -> None:
    runs = 2 * bench.runs + 1
    lists = {size: _with_a_list(bench.work / f"list-{size}", size) for size in _SIZES}
    _compare("A job's CPU time with `files`", lists, "events", runs)
    chains = {size: _with_temp(bench.work / f"temp-{size}", size) for size in _SIZES}
    _compare("A job's CPU time with `temp` after a `min_complete` step", chains, "apply", runs)
    for folder in chains.values():
        if (folder / "store/ev/1").exists():
            raise SystemExit(f"bench: the jobs in {folder} dropped nothing")


def _with_a_list(folder: Path, size: int) -> Path:
    folder.mkdir(parents=True)
    (folder / "list").write_text(
        "".join(f"root://se.example.org//store/data/{n}.root\n" for n in range(size))
    )
    (folder / "srmflow.toml").write_text(_HEAD + _LIST)
    _srmflow(folder, "plan", "--missing")
    return folder


def _with_temp(folder: Path, size: int) -> Path:
    """The events are done. The step before `apply` runs as a job of the same plan."""
    folder.mkdir(parents=True)
    (folder / "srmflow.toml").write_text(_HEAD + _TEMP.replace("COUNT", str(size)))
    with opened(load_campaign(folder / "srmflow.toml")) as (store, workflow):
        workflow = bind_seeds(store, workflow)
        fingerprints = Fingerprints(store, workflow)
        for task in workflow.series[0]:
            targets, basis = tuple(workflow.targets(task)), fingerprints.basis(task, (), {})
            file = File("out", targets[0].path, 1, f"{zlib.adler32(b'1'):08x}")
            record = Record(task.id, (file,), task.group.code, basis, workflow.seed(task), outputs=targets)
            name, data = record.encode(names.ALONE, "0")
            for path, content in {file.path: b"1", f"{names.locate(task.id)[0]}/{name}": data}.items():
                (folder / "store" / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / "store" / path).write_bytes(content)
    _srmflow(folder, "plan", "--missing")
    _job_seconds(folder, "calibrate")
    return folder


def _srmflow(folder: Path, *arguments: str) -> None:
    subprocess.run(["srmflow", *arguments], cwd=folder, check=True, capture_output=True)


def _job_seconds(folder: Path, task: str) -> float:
    plan = max(folder.glob(".srmflow/bench/plan-*"))
    (scratch := folder / "scratch").mkdir(exist_ok=True)
    command = [f"{plan}/srmflow-worker", "job", f"{plan}/job.json", task]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    variables = os.environ | {"SRMFLOW_PYTHON": sys.executable}
    subprocess.run(command, cwd=scratch, env=variables, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def _compare(title: str, folders: dict[int, Path], step: str, runs: int) -> None:
    """The first job of each is left out: it stores the seeds."""
    times: dict[int, list[float]] = {size: [] for size in folders}
    for number in range(runs + 1):
        for size, folder in folders.items():
            times[size].append(_job_seconds(folder, f"{step}/{number}"))
    medians = {size: statistics.median(some[1:]) for size, some in times.items()}
    print(f"\n{title}, median of {runs}")
    for size, seconds in medians.items():
        print(f"  {f'{size:,} events':<28}{seconds:8.3f} s{seconds / medians[_SIZES[0]]:7.2f}x", flush=True)
