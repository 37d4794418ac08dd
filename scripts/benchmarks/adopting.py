"""Recording the files that an older script left."""

import shutil
import sys

from benchmarks.bench import Bench, srmflow
from benchmarks.measure import Contender, compare

_COUNT = 20_000
_CAMPAIGN = f"""
name = "bench"
storage = "store"

[events]
count = {_COUNT}
command = ["true"]
outputs = {{ out = "ev{{event}}.dat" }}
"""
_FLOOR = f"""
import os, sys
os.mkdir(sys.argv[1])
for number in range({_COUNT}):
    with open(f"{{sys.argv[1]}}/{{number}}", "xb", buffering=0) as file:
        file.write(bytes(500))
        os.fsync(file.fileno())
"""


def on_a_folder(bench: Bench) -> None:
    store, file = bench.work / "adopt/store", bench.work / "adopt/srmflow.toml"
    store.mkdir(parents=True)
    file.write_text(_CAMPAIGN)
    for event in range(_COUNT):
        (store / f"ev{event}.dat").write_bytes(bytes(100))
    contenders = {
        name: srmflow(file, "adopt", "--trust", *more, expect=f"{_COUNT:,}")
        for name, more in (("srmflow adopt --trust", ()), ("with one connection", ("--connections", "1")))
    }
    contenders["as many flushed writes"] = Contender([sys.executable, "-c", _FLOOR, str(store / "_srmflow")])
    title = f"{_COUNT:,} files on a folder"
    costs = compare(title, contenders, min(bench.runs, 3), lambda: shutil.rmtree(store / "_srmflow", True))
    print(f"  {next(iter(costs.values())).seconds / _COUNT * 1000:.2f} ms a file")
