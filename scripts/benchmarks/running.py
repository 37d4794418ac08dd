"""What a task costs under `srmflow run`."""

import shutil

from testgrid.tools import tool

from benchmarks.bench import Bench, srmflow
from benchmarks.measure import Contender, compare

_COUNT = 300
_CAMPAIGN = f"""
name = "bench"
storage = "made/store"

[events]
count = {_COUNT}
command = ["sh", "-c", "echo {{event}} > out"]
outputs = {{ out = "ev{{event}}.dat" }}

[submit]
state_dir = "made/state"
"""
_SNAKEFILE = f"""
rule campaign:
    input: expand("store/ev{{event}}.dat", event=range({_COUNT}))

rule simulate:
    output: "store/ev{{event}}.dat"
    shell: "echo {{wildcards.event}} > {{output}}"
"""


def against_snakemake(bench: Bench) -> None:
    folder = bench.work / "run"
    folder.mkdir(parents=True)
    (folder / "srmflow.toml").write_text(_CAMPAIGN)
    (folder / "Snakefile").write_text(_SNAKEFILE)
    snakemake = [str(tool("rivals/bin/snakemake")), "-s", str(folder / "Snakefile"), "--cores", "2"]
    snakemake += ["--directory", str(folder / "made"), "--nolock", "--scheduler", "greedy"]
    contenders = {
        "srmflow run -j 2": srmflow(
            folder / "srmflow.toml", "run", "-j", "2", expect=f"{_COUNT} of {_COUNT}"
        ),
        "Snakemake, two cores": Contender(snakemake, rf"{_COUNT + 1} of {_COUNT + 1} steps"),
    }
    title = f"{_COUNT} empty events on a folder"
    compare(title, contenders, bench.runs, lambda: shutil.rmtree(folder / "made", ignore_errors=True))
