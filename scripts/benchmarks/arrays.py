"""What srmflow adds to Slurm's own cost of a job, beside Snakemake."""

import os
import shlex
import shutil
from pathlib import Path
from unittest.mock import patch

from testgrid import Slurm
from testgrid.tools import tool

from benchmarks.bench import Bench
from benchmarks.measure import Contender, compare_once

_COUNT = 200
_CAMPAIGN = f"""
name = "empty"
storage = "store"
[events]
count = {_COUNT}
command = ["/bin/sh", "-c", "echo > out"]
outputs = {{ out = "ev{{event}}" }}
"""
_SNAKEFILE = f"""
rule campaign:
    input: expand("store/ev{{event}}", event=range({_COUNT}))

rule simulate:
    output: "store/ev{{event}}"
    resources: mem_mb=500, runtime=10, slurm_partition="all", slurm_account="physics"
    shell: "echo > {{output}}"
"""
_COMMANDS = {
    "a plain array": f"sbatch --array=1-{_COUNT} --wrap 'echo > store/ev$SLURM_ARRAY_TASK_ID'",
    "srmflow submit": "srmflow submit",
    "Snakemake": '"$1" --executor slurm --jobs 500 --scheduler greedy '
    "--slurm-init-seconds-before-status-checks 1",
}
_UNTIL_EMPTY = 'while [ "$(squeue --noheader)" ]; do sleep 0.2; done; echo "$(ls store | grep -c ^ev) files"'


def against_plain_array(bench: Bench) -> None:
    """Each is timed until the queue is empty."""
    folder, snakemake = bench.work / "arrays", str(tool("rivals-slurm/bin/snakemake"))

    def reset() -> None:
        shutil.rmtree(folder, ignore_errors=True)
        (folder / "store").mkdir(parents=True)
        (folder / "srmflow.toml").write_text(_CAMPAIGN)
        (folder / "Snakefile").write_text(_SNAKEFILE)

    contenders = {
        name: Contender(
            ["sh", "-ec", f'cd "$0"; {command}; {_UNTIL_EMPTY}', str(folder), snakemake], f"{_COUNT} files"
        )
        for name, command in _COMMANDS.items()
    }
    with Slurm(bench.work / "slurm", accounting=True) as cluster, patch.dict(os.environ, cluster.env):
        _keep_configuration_for_srun(bench.work / "srun")
        compare_once(f"{_COUNT} empty events on 8 slots of Slurm", contenders, reset)


def _keep_configuration_for_srun(folder: Path) -> None:
    """Snakemake drops every SLURM_ variable in its jobs, and this cluster has no file under /etc."""
    folder.mkdir()
    command = shlex.join(["env", f"SLURM_CONF={os.environ['SLURM_CONF']}", str(shutil.which("srun"))])
    (folder / "srun").write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    (folder / "srun").chmod(0o755)
    os.environ["PATH"] = f"{folder}{os.pathsep}{os.environ['PATH']}"
