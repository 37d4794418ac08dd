"""What srmflow adds to HTCondor's own cost of a job, and how it spreads a crowd."""

import os
import shutil
from collections import Counter
from pathlib import Path
from unittest.mock import patch

from testgrid import Pool

from benchmarks.bench import Bench, srmflow
from benchmarks.measure import Contender, compare_once, run
from srmflow.runners.journal import read_journal

_CAMPAIGN = """
name = "empty"
storage = "store"
[events]
count = {count}
command = ["/bin/sh", "-c", "echo > out"]
outputs = {{ out = "ev{{event}}" }}
"""
_PLAIN_JOB = """
executable = /bin/sh
transfer_executable = false
arguments = "-c 'echo > out'"
should_transfer_files = YES
transfer_output_files = out
transfer_output_remaps = "out = store/$(JOB)"
output = $(JOB).out
error = $(JOB).err
queue
"""
_PLAIN_RUN = """
cd "$0" && mkdir store && condor_submit_dag plain.dag && condor_wait plain.dag.dagman.log
echo "$(ls store | wc -l) files"
"""
_CROWD, _RATE, _WINDOW = 104, 2, 5


class _EightSlots(Pool):
    machines = Pool.machines[:2]


class _SlotForEach(Pool):
    slots = _CROWD // len(Pool.machines)


def against_plain_dag(bench: Bench) -> None:
    with _EightSlots(bench.work / "eight-slots") as pool, patch.dict(os.environ, pool.env):
        _race(bench.work / "submit", 200)


def _race(folder: Path, count: int) -> None:
    def reset() -> None:
        shutil.rmtree(folder, ignore_errors=True)
        _write_plain(folder, count)
        (folder / "srmflow.toml").write_text(_CAMPAIGN.format(count=count))

    def plain(place: Path) -> Contender:
        return Contender(["sh", "-c", _PLAIN_RUN, str(place)], f"{count} files")

    contenders = {
        "a plain DAG": plain(folder),
        "submit --wait": srmflow(folder / "srmflow.toml", "submit", "--wait", expect="(?m)tasks done\\.$"),
    }
    compare_once(f"{count:,} empty events on 8 slots", contenders, reset)
    (folder / "srmflow.toml").write_text(_CAMPAIGN.format(count=2 * count))
    _write_plain(folder / "again", count)
    contenders["a plain DAG"] = plain(folder / "again")
    compare_once(f"{count:,} more, now that their length is known", contenders)


def _write_plain(folder: Path, count: int) -> None:
    folder.mkdir()
    (folder / "plain.sub").write_text(_PLAIN_JOB)
    (folder / "plain.dag").write_text("".join(f"JOB ev{n} plain.sub\n" for n in range(count)))


def crowd(bench: Bench) -> None:
    """The rate is low, because two cores cannot start jobs much faster."""
    print(f"\n{_CROWD} jobs that get a slot together: the most that reach the storage in {_WINDOW} s")
    with _SlotForEach(bench.work / "slot-for-each") as pool, patch.dict(os.environ, pool.env):
        for rate in (10**6, _RATE):
            file = bench.work / f"crowd-{rate}/srmflow.toml"
            file.parent.mkdir()
            file.write_text(f"{_CAMPAIGN.format(count=_CROWD)}[transfer]\nstarts_per_second = {rate}\n")
            run(srmflow(file, "submit", "--wait", expect=""))
            (plan,) = file.parent.glob(".srmflow/*/plan-*")
            windows = Counter(result.started // _WINDOW for result in read_journal(plan))
            print(f"  starts_per_second = {rate:<10}{max(windows.values()):4}", flush=True)
