"""Measure srmflow beside its rivals. With no name, run every benchmark."""

import argparse
import compileall
import os
from pathlib import Path

from testgrid import Grid

import srmflow
from benchmarks import (
    adopting,
    arrays,
    auditing,
    growing,
    planning,
    running,
    starting,
    submitting,
    transferring,
)
from benchmarks.bench import Bench

BENCHMARKS = {
    "plan": planning.against_rivals,
    "scale": planning.scale,
    "samples": planning.samples,
    "size": growing.at_ten_times_the_size,
    "calls": planning.calls,
    "run": running.against_snakemake,
    "submit": submitting.against_plain_dag,
    "crowd": submitting.crowd,
    "transfer": transferring.against_copy_commands,
    "audit": auditing.against_one_by_one,
    "read": auditing.against_bare_transfers,
    "adopt": adopting.on_a_folder,
    "start": starting.workers_everywhere,
    "help": starting.against_bare_python,
    "slurm": arrays.against_plain_array,
}


def main() -> None:
    parser = argparse.ArgumentParser("scripts/bench", description=__doc__)
    parser.add_argument("--runs", type=int, default=5, help="of which the median counts")
    parser.add_argument("--latency", type=float, default=50, metavar="MS", help="added to each SRM call")
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark {min(unknown)!r}")
    compileall.compile_dir(Path(srmflow.__file__).parent, quiet=2)  # as pip does
    folder = Path(os.environ["SRMFLOW_SANDBOX"])
    with Grid(folder / "grid") as grid:
        os.environ.update(grid.env)
        bench = Bench(grid, folder / "work", arguments.runs, arguments.latency / 1000)
        for name in arguments.names or BENCHMARKS:
            grid.srm.reset()
            BENCHMARKS[name](bench)


main()
