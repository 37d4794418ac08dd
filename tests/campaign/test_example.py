"""The heavy-ion example finds the flow that it put in, on a folder and on the grid."""

import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support.campaigns import plan

EXAMPLE = Path(__file__).parents[2] / "examples/heavy-ion"
BLOCKS = re.findall(r"```\w+\n(.*?)```", (EXAMPLE / "README.md").read_text(), re.DOTALL)
PUT_IN = {"0-10": 0.04, "10-30": 0.08, "30-50": 0.12}


@pytest.fixture
def example(project):
    ignore = shutil.ignore_patterns("results", ".srmflow")
    shutil.copytree(EXAMPLE, project.folder, ignore=ignore, copy_function=shutil.copyfile, dirs_exist_ok=True)
    return project


def assert_recovered(summary, windows):
    rows = [line.split() for line in summary.splitlines()[1:]]
    pulls = [(float(v2) - PUT_IN[window]) / float(error) for window, _, v2, error, _ in rows]
    assert len(pulls) == windows
    assert sum(pull**2 for pull in pulls) / len(pulls) < 1
    assert all(float(row[3]) < 0.004 for row in rows)
    assert BLOCKS[1].startswith(summary)


@pytest.mark.slow
def test_on_a_folder_as_its_readme_says(example, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    printed = subprocess.check_output(["sh", "-ec", BLOCKS[0]], cwd=example.folder, text=True)
    assert_recovered(printed.partition(" tasks done.\n")[2], windows=3)
    assert ElementTree.parse(example.folder / "results/flow.svg").getroot().tag.endswith("svg")

    example.edit("srmflow.toml", "count = 12", "count = 13")
    grown = [task for node in plan(example).nodes for task in node.tasks if "0-10" in task.split("/")]
    assert grown == [
        *(f"{group}/0-10/12" for group in ("events", "cftables", "pargen")),
        *("histo/0-10/batch1/2", "histo/0-10", "spectrum/0-10", "flow/0-10"),
    ]


def test_over_srm_with_dagman(example, grid_env, pool):
    """One window goes through every step, and must give the very numbers that it gives on a folder."""
    example.edit("srmflow.toml", ', "10-30", "30-50"', "")
    shutil.copytree(example.folder / "pargn", grid_env.data / "heavy-ion/pargn")
    example.edit("srmflow.toml", '"results"', f'"{grid_env.url("srm", "heavy-ion")}"')
    example.env = pool.env
    assert example.json("submit", "--wait")["missing"] == []
    assert_recovered((grid_env.data / "heavy-ion/summary.txt").read_text(), windows=1)
    assert example.json("audit")["findings"] == []
