"""The heavy-ion example finds the flow that it put in, as one plain loop does, on a folder and the grid."""

import base64
import json
import math
import re
import runpy
import shutil
import statistics
import subprocess
import sys
from pathlib import Path
from unittest import mock
from xml.etree import ElementTree

import numpy
import pytest

import srmflow

EXAMPLE = Path(__file__).parents[2] / "examples/heavy-ion"
BLOCKS = re.findall(r"```\w+\n(.*?)```", (EXAMPLE / "README.md").read_text(), re.DOTALL)
PUT_IN = {"0-10": 0.05, "10-30": 0.08, "30-50": 0.12}
VISCOSITY = {"ideal": 0, "viscous": 0.16}


@pytest.fixture
def example(project):
    ignore = shutil.ignore_patterns("results", ".srmflow")
    shutil.copytree(EXAMPLE, project.folder, ignore=ignore, copy_function=shutil.copyfile, dirs_exist_ok=True)
    return project


def plain_loop(window, sample, seeds):
    """Runs the generator's programs here. Returns each event's own v2, and its pair correlations."""

    def run(program, *arguments):
        with mock.patch.object(sys, "argv", [program, *map(str, arguments)]):
            runpy.run_path(program)

    Path("tables.txt").write_text("tables/phi.dat\ntables/pt.dat\n")
    own, pairs = [], []
    for seed in seeds:
        run("hydro.py", window, VISCOSITY[sample], seed)
        run("cftables.py", "freezeout.dat")
        run("pargen.py", "tables.txt", seed)
        own.append(json.loads(Path("metrics.json").read_text())["v2"])
        phi = numpy.loadtxt("particles.dat")[:, 2]
        squares = [numpy.cos(n * phi).sum() ** 2 + numpy.sin(n * phi).sum() ** 2 for n in (2, 3)]
        pairs.append([(square - len(phi)) / (len(phi) ** 2 - len(phi)) for square in squares])
    return own, pairs


def assert_as_a_plain_loop(example, summary, aim, monkeypatch):
    monkeypatch.chdir(example.folder)
    monkeypatch.syspath_prepend(example.folder)
    campaign = srmflow.load_campaign()
    means = {row.name: row.means["v2"] for row in campaign.status().metrics}
    rows = [line.split() for line in summary.splitlines()[1:]]
    assert len(rows) == len(means)
    for sample, window, events, v2, _, v3, _, _ in rows:
        # The variation must have run with these too.
        seeds = [one.seed for one in campaign.outputs(f"events/{window}/ideal") if one.name == "hydro.log"]
        own, pairs = plain_loop(window, sample, seeds)
        mean, error = statistics.fmean(own), statistics.stdev(own) / math.sqrt(len(own))
        assert int(events) == len(own) < 40
        assert means[f"events/{window}/{sample}"][::2] == pytest.approx((mean, error))
        assert error < aim * mean
        assert abs(mean - PUT_IN[window] * math.exp(-VISCOSITY[sample])) < 3 * error
        assert [float(v2), float(v3)] == pytest.approx(numpy.sqrt(numpy.mean(pairs, axis=0)), abs=0.000051)
    return campaign


@pytest.mark.slow
def test_on_a_folder_as_its_readme_says(example, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    printed = subprocess.check_output(["sh", "-ec", BLOCKS[0]], cwd=example.folder, text=True)
    assert BLOCKS[1] in printed
    figure = (example.folder / "results/flow.svg").read_bytes()
    assert len(ElementTree.fromstring(figure).findall("{*}g/{*}circle")) == 12
    assert base64.b64encode(figure).decode() in (example.folder / "report.html").read_text()

    campaign = assert_as_a_plain_loop(example, BLOCKS[1], 0.04, monkeypatch)

    example.edit("srmflow.toml", '"4%"', '"3%"')
    grown = campaign.plan()
    assert not grown.stale
    assert {task.split("/")[1] for task in grown.missing if task.startswith("events/")} == {"0-10", "10-30"}


def test_over_srm_with_dagman(example, grid_env, pool, monkeypatch):
    """Three events of one window and sample go through every step."""
    example.edit("srmflow.toml", ', "10-30", "30-50"', "")
    example.edit("srmflow.toml", 'error = "4%", start = 6', 'error = "20%", start = 3')
    text = (example.folder / "srmflow.toml").read_text()
    example.edit("srmflow.toml", text[text.index("[samples.viscous]") : text.index("[steps.cftables]")], "")
    shutil.copytree(example.folder / "pargn", grid_env.data / "heavy-ion/pargn")
    example.edit("srmflow.toml", '"results"', f'"{grid_env.url("srm", "heavy-ion")}"')
    example.env = pool.env
    assert example.json("submit", "--wait")["missing"] == []
    assert_as_a_plain_loop(example, (grid_env.data / "heavy-ion/summary.txt").read_text(), 0.2, monkeypatch)
    assert example.json("audit")["findings"] == []
