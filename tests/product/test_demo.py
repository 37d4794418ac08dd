"""What scripts/demo runs once it has installed its tools. The tour insists on each exit status itself."""

import os
import re
import subprocess

import pytest

pytestmark = pytest.mark.slow


def tour(*arguments, env=()):
    command = ["examples/demo/tour", *map(str, arguments)]
    ended = subprocess.run(command, env={**os.environ, **dict(env)}, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    assert "4 missing: events/3, events/11, events/17, fit" in ended.stdout
    assert "initial.txt ends before its temperature" in ended.stdout
    assert "events/5: checksum" in ended.stdout
    found, error = map(float, re.search(r"T = (\S+) \+- (\S+) MeV from 20 events", ended.stdout).groups())
    assert abs(found - 155) < 3 * error


def test_on_a_folder(tmp_path):
    tour(tmp_path)


def test_over_srm_and_dagman(tmp_path, grid_env, pool):
    tour(tmp_path, grid_env.url("srm", "demo"), grid_env.data / "demo", env=pool.env)


def test_on_slurm(tmp_path, slurm):
    tour(tmp_path, tmp_path / "storage", tmp_path / "storage", env=slurm.env)
