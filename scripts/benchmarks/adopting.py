"""Recording the files that an older script left."""

import shutil

from benchmarks.bench import Bench, srmflow
from benchmarks.measure import compare

_COUNT = 20_000
_CAMPAIGN = f"""
name = "bench"
storage = "store"

[events]
count = {_COUNT}
command = ["true"]
outputs = {{ out = "ev{{event}}.dat" }}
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
    title = f"{_COUNT:,} files on a folder"
    costs = compare(title, contenders, min(bench.runs, 3), lambda: shutil.rmtree(store / "_srmflow", True))
    print(f"  {next(iter(costs.values())).seconds / _COUNT * 1000:.2f} ms a file")
