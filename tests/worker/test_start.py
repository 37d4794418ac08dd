"""A worker compiles nothing and starts Python once, on any Python and in any time zone."""

import os
import subprocess
import sys
import zipfile

import pytest
from testgrid.tools import tool

from srmflow.runners import worker_executable

WRAP = ("--storage=store", "--id=1", "--out=a=a", "--stdout=a", "--", "echo")
# Runs the bundle, and prints what Python compiled from it and which modules it ended up with.
SPY = """
import runpy, sys
compiled = []
sys.addaudithook(lambda event, given: event == "compile" and compiled.append(str(given[1])))
sys.argv = sys.argv[1:]
try:
    runpy.run_path(sys.argv[0], run_name="__main__")
finally:
    ours = [name for name in compiled if name.endswith(".py") and "srmflow/" in name]
    print(len(ours), *sys.modules)
    if len(ours) > len(set(ours)):
        sys.exit("a file was compiled twice")
"""


def start(python, bundle, folder):
    """How many of srmflow's files were compiled, and the imported modules."""
    command = [python, "-I", "-S", "-c", SPY, bundle, *WRAP]
    ended = subprocess.run(
        command, cwd=folder, env={**os.environ, "TZ": "XYZ-9"}, capture_output=True, text=True
    )
    assert ended.returncode == 0, ended.stderr
    compiled, *modules = ended.stdout.split()
    return int(compiled), set(modules)


def test_it_has_bytecode_for_each_python_of_the_submit_host(tmp_path, monkeypatch):
    monkeypatch.setenv("SRMFLOW_PYTHON", str(tool("py39/bin/python")))
    worker_executable.write_worker(tmp_path / "worker")
    monkeypatch.setenv("XDG_CACHE_HOME", "/no/cache")
    for python in (sys.executable, tool("py39/bin/python")):
        compiled, modules = start(python, tmp_path / "worker", tmp_path)
        assert compiled == 0
        assert not modules & {"logging", "tarfile", "socket", "tenacity", "h11", "ssl", "srmflow.worker.job"}


@pytest.mark.parametrize(("mode", "is_used"), [(0o700, True), (0o777, False)])
def test_another_python_keeps_its_bytecode_in_a_private_cache(mode, is_used, tmp_path, monkeypatch):
    monkeypatch.setattr(worker_executable, "_pythons", list)
    worker_executable.write_worker(tmp_path / "worker")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    (tmp_path / "srmflow").mkdir()
    (tmp_path / "srmflow").chmod(mode)
    python = tool("py39/bin/python")
    assert start(python, tmp_path / "worker", tmp_path)[0] > 0
    assert bool(os.listdir(tmp_path / "srmflow")) == is_used
    if is_used:
        assert start(python, tmp_path / "worker", tmp_path)[0] == 0


def test_a_python_with_a_known_version_starts_once_and_a_broken_one_is_passed_over(bundle, project):
    log = project.folder / "starts"
    spy = project.write("bin/python3.12", f'#!/bin/sh\necho >>{log}\nexec {sys.executable} "$@"')
    broken = project.write("broken/python3", "#!/bin/sh\nexit 127")
    forbidden = project.write("forbidden/python3.12", "")
    forbidden.chmod(0o644)
    for python in (spy, broken, forbidden):
        env = {**os.environ, "SRMFLOW_PYTHON": str(python)}
        assert b"srmflow " in subprocess.check_output([bundle, "--version"], env=env)
    assert log.read_text() == "\n"


def test_equal_sources_give_equal_bundles(bundle, tmp_path):
    worker_executable.write_worker(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == bundle.read_bytes()
    assert zipfile.ZipFile(bundle).testzip() is None
