"""The dimuon example gives what one plain loop gives, whatever befalls its two campaigns."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from support.campaigns import plan
from support.project import Project
from testgrid.tools import tool

pytestmark = pytest.mark.slow

EXAMPLE = Path(__file__).parents[2] / "examples/dimuon"


def histograms(skim, files):
    """They must be those of a loop over these files."""
    results = skim.folder / "results"
    loop = [tool("dimuon/bin/python"), Path(__file__).with_name("plain_loop.py"), results, *files]
    looped, stored = json.loads(subprocess.check_output(loop))
    for sample, counts in looped.items():
        assert stored[sample] == pytest.approx(counts, rel=1e-9, abs=1e-6)
    assert (results / "yields.txt").read_text().split() == [
        word for sample, counts in looped.items() for word in (sample, f"{sum(counts):.0f}")
    ]
    assert (results / "mass.png").read_bytes().startswith(b"\x89PNG")
    return stored


def test_with_a_failed_job_and_after_a_redo_upstream(tmp_path):
    ignore = shutil.ignore_patterns("results", ".srmflow")
    shutil.copytree(EXAMPLE, tmp_path, ignore=ignore, copy_function=shutil.copyfile, dirs_exist_ok=True)
    (tmp_path / "dimuon-venv").symlink_to(tool("dimuon"))
    mc, skim = (Project(tmp_path / name, {"HOME": str(tmp_path)}) for name in ("mc", "skim"))
    mc("run", "-j2")
    files = set(mc.folder.glob("results/*/*/*.root"))
    assert len(files) == 32

    damaged = mc.folder / "results/drell-yan/1/part2.root"
    damaged.write_bytes(damaged.read_bytes()[::-1])
    skim.edit("srmflow.toml", "[events]\n", "[events]\nretries = 0\n")
    assert skim.json("run", "-j2", status=1)["missing"] == ["events/drell-yan/6"]
    before = histograms(skim, files - {damaged})

    mc("redo", "events/drell-yan/1")
    mc.edit("srmflow.toml", "peak = 150", "peak = 170")
    mc("run", "gridpack")
    mc("redo", "--stale")
    mc("run", "-j2")
    readers = {f"events/drell-yan/{number}" for number in (4, 5, 7)} | {"events/zprime/0"}
    assert {task for task in plan(skim).survey.stale if task.startswith("events/")} == readers
    skim("redo", "--stale")
    skim("run", "-j2")
    after = histograms(skim, files)
    peaks = [60 + 4 * one["zprime"].index(max(one["zprime"])) for one in (before, after)]
    assert peaks == [148, 168]
    assert not plan(skim).survey.stale
