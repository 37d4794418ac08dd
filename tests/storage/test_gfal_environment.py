"""Finding gfal2, and keeping its environment and ours apart."""

import ast
import os
import shutil
import signal
import subprocess
import sys
import zipapp
from pathlib import Path

import pytest
from support.expect import fails
from testgrid.tools import tool

import srmflow
from srmflow.storage.faults import Fault

PACKAGE = Path(srmflow.__file__).parent


@pytest.fixture
def url(grid_env, folder):
    return grid_env.url("srm", folder / "file")


def test_a_payloads_environment_does_not_break_the_child(connect, url, monkeypatch, tmp_path):
    for name in ("json.py", "gfal2.py", "libgfal2.so.2", "libc.so.6"):
        (tmp_path / name).write_text("raise SystemExit('the payload')")
    for name in ("PYTHONHOME", "PYTHONPATH", "LD_LIBRARY_PATH"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.chdir(tmp_path)
    before = dict(os.environ), signal.pthread_sigmask(signal.SIG_BLOCK, [])
    assert connect().stat(url).size == 7
    assert (dict(os.environ), signal.pthread_sigmask(signal.SIG_BLOCK, [])) == before
    assert "gfal2" not in sys.modules


def test_gfal2_from_an_environment_that_is_already_sourced(connect, url, monkeypatch, tmp_path):
    subprocess.run([tool("conda/bin/python"), "-m", "venv", "--without-pip", tmp_path], check=True)
    monkeypatch.setenv("SRMFLOW_GFAL2_PYTHON", str(tmp_path / "bin/python"))
    with fails(Fault.CLIENT, "No module named 'gfal2'"):
        connect().stat(url)
    monkeypatch.setenv("PYTHONPATH", str(next(tool("conda/lib").glob("python3.??/site-packages"))))
    assert connect().stat(url).size == 7


def test_python3_on_the_path(connect, url, monkeypatch):
    monkeypatch.delenv("SRMFLOW_GFAL2_PYTHON")
    monkeypatch.setenv("PATH", str(tool("conda/bin")))
    assert connect().stat(url).size == 7


def test_a_noisy_setup_script(connect, url, monkeypatch, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('[0, 1, 2, 3]', end='', flush=True)")
    (tmp_path / "my setup.sh").write_text(
        f"export PATH={tool('conda/bin')}:$PATH PYTHONPATH={tmp_path} FROM_SETUP=1 XRD_LOGLEVEL=Dump\n"
        "seq 50000; seq 50000 >&2; read -r line; python=other; false\n"
    )
    monkeypatch.delenv("SRMFLOW_GFAL2_PYTHON")
    assert connect(gfal2_setup=str(tmp_path / "my setup.sh")).stat(url).size == 7
    assert "FROM_SETUP" not in os.environ


@pytest.mark.parametrize(
    ("variable", "match"),
    [
        ("SRMFLOW_GFAL2_PYTHON", "nothing: No such file"),
        ("SRMFLOW_GFAL2_SETUP", "cannot read .*nothing"),
        ("GFAL_PLUGIN_DIR", "plugin"),
    ],
)
def test_a_client_that_cannot_start_is_never_absent(variable, match, connect, url, monkeypatch, tmp_path):
    monkeypatch.setenv(variable, str(tmp_path / "nothing"))
    backend = connect()
    for _ in range(2):
        with fails(Fault.CLIENT, match):
            backend.stat(url)


def test_a_missing_plugin(connect, url, monkeypatch, tmp_path):
    shutil.copy(next(tool("conda").glob("lib*/gfal2-plugins/*plugin_file.so")), tmp_path)
    monkeypatch.setenv("GFAL_PLUGIN_DIR", str(tmp_path))
    with fails(Fault.CLIENT, "srm plugin is missing"):
        connect().stat(url)


def test_from_a_zipapp_on_python_3_9(url, tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "app/srmflow")
    (tmp_path / "app/__main__.py").write_text(
        "import sys; from srmflow.storage.gfal.backend import Gfal2Backend, Transfer\n"
        "print(Gfal2Backend(Transfer()).read(sys.argv[1]))"
    )
    zipapp.create_archive(tmp_path / "app", compressed=True)
    command = [tool("py39/bin/python"), "-I", tmp_path / "app.pyz", url]
    assert subprocess.run(command, capture_output=True, check=True).stdout == b"b'content'\n"


@pytest.mark.parametrize("part", ["child/server.py", "gfal/calls.py", "xrootd/calls.py"])
def test_the_child_has_the_syntax_of_python_3_6(part):
    source = (PACKAGE / "storage" / part).read_text()
    ast.parse(source, feature_version=(3, 6))
    assert "__future__" not in source
