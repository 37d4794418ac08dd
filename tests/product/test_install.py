"""srmflow as users get it: in a new virtual environment, far from the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from support.clients import write_campaign
from testgrid.tools import tool

pytestmark = pytest.mark.slow

CHECKOUT = Path(__file__).parents[2]


def call(*command, cwd=None, env=(), status=0):
    plain = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    plain |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(tool("wheels")), "PIP_CONFIG_FILE": os.devnull}
    ended = subprocess.run(command, cwd=cwd, env={**plain, **dict(env)}, capture_output=True, text=True)
    assert ended.returncode == status, ended.stdout + ended.stderr
    return ended


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree, as a repository of this user's."""
    folder = tmp_path_factory.mktemp("source") / "srmflow"
    shutil.copytree(CHECKOUT, folder, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    call("git", "init", "--quiet", cwd=folder)
    call("git", "add", "--all", cwd=folder)
    call(
        "git", "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-qm", "All", cwd=folder
    )
    return folder


@pytest.fixture(scope="module")
def wheel(repository):
    call(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", repository.parent, repository)
    (built,) = repository.parent.glob("srmflow-*.whl")
    return built


@pytest.fixture(scope="module", params=["wheel", "git"])
def srmflow(request, tmp_path_factory, repository):
    venv = tmp_path_factory.mktemp("venv")
    source = request.getfixturevalue("wheel") if request.param == "wheel" else f"git+file://{repository}"
    call(sys.executable, "-m", "venv", "--without-pip", venv)
    call(sys.executable, "-m", "pip", "--python", venv / "bin/python", "install", "--no-compile", source)
    return venv / "bin/srmflow"


def test_the_wheel_holds_the_product_and_no_test_equipment(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    assert {name.split("/")[0].split("-")[0] for name in names} == {"srmflow"}
    assert {"srmflow/py.typed", "srmflow/wrappers/srmflow-worker"} <= set(names)


def test_a_starter_runs_here_and_on_the_pool(srmflow, pool, tmp_path):
    def plan():
        return json.loads(call(srmflow, "plan", "--missing", "--json", cwd=tmp_path).stdout)

    call(srmflow, "init", cwd=tmp_path)
    call(srmflow, "run", "-j", "2", "2-1000", cwd=tmp_path)
    planned = plan()
    assert 0 < len(planned["missing"]) < planned["total"]
    call("condor_submit_dag", planned["dag"], env=pool.env)
    call("condor_wait", "-wait", "300", f"{planned['dag']}.dagman.log", env=pool.env)
    assert plan()["missing"] == []
    call(srmflow, "audit", cwd=tmp_path)
    call(srmflow, "report", "-o", "report.html", cwd=tmp_path)
    assert "<svg" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("srmflow", ["wheel"], indirect=True)
def test_webdav_on_the_pool_with_only_python_3_9(srmflow, pool, grid, project, tmp_path):
    env = {name: grid.env[name] for name in ("X509_CERT_DIR", "X509_USER_PROXY")} | pool.env
    env |= {"SRMFLOW_PYTHON": str(tool("py39/bin/python")), "SRMFLOW_GFAL2_PYTHON": "/bin/false"}
    write_campaign(project, grid.url("davs", tmp_path.name))
    project.edit("srmflow.toml", "echo . >", "readlink /proc/$PPID/exe >")
    call(srmflow, "submit", "--wait", cwd=project.folder, env=env)
    assert (grid.data / tmp_path.name / "all.txt").read_text() == "event 0\nevent 1\nevent 2\n"
    assert (grid.data / tmp_path.name / "trees/0/.rc").read_text().endswith("python3.9\n")


def test_without_gfal2_a_grid_url_says_how_to_get_it(srmflow, tmp_path):
    arguments = ("missing", "--storage", "srm://localhost:1/store", "--ids", "1-3")
    ended = call(
        srmflow, *arguments, env={"SRMFLOW_GFAL2_PYTHON": str(srmflow.with_name("python"))}, status=3
    )
    assert "No module named 'gfal2'" in ended.stderr
    assert "python3-gfal2" in ended.stderr
    assert not ended.stdout


def test_without_htcondor_as_on_a_laptop(wheel, project, tmp_path):
    with zipfile.ZipFile(wheel) as archive:
        [metadata] = (archive.read(name).decode() for name in archive.namelist() if name.endswith("METADATA"))
    assert re.search(r"Requires-Dist: htcondor.*; sys_platform == .linux.", metadata)
    for name in ("htcondor2", "classad2"):
        (tmp_path / f"{name}.py").write_text("raise ModuleNotFoundError(name=__name__)")
    project.env = {"PYTHONPATH": f"{tmp_path}:{CHECKOUT}"}
    project.write("job.sub", "executable = /bin/true\nqueue\n")
    assert "pip install htcondor" in project("init", "--from", "job.sub", status=2).stderr
    write_campaign(project, "store", count=1)
    for command in ("check --no-scheduler", "run", "plan", "status", "why", "audit", "report -o page.html"):
        project(*command.split())
