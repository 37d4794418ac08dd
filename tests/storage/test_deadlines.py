"""Servers that stall, refuse or come back, and a child that never outlives its use."""

import os
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.expect import WAYS, eventually, fails

from srmflow.storage.clock import Clock
from srmflow.storage.faults import Fault
from srmflow.storage.retry import Patience, persist

GENEROUS = 150


def size(backend, url):
    """On a busy machine, a short deadline may pass for a healthy call too."""
    return persist(lambda: backend.stat(url), Patience(GENEROUS), Clock()).size


def running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.parametrize(("client", "protocol"), WAYS)
def test_no_call_outlives_its_deadline(
    client, protocol, connect, grid, folder, tmp_path, children, monkeypatch
):
    for package in ("child", "webdav"):
        monkeypatch.setattr(f"srmflow.storage.{package}.backend.CHECKSUM_TIMEOUTS", 1)
    backend, url = connect(client, timeout=1), grid.url(protocol, folder / "file")
    size(backend, url)
    calls = [
        lambda: backend.stat(url),
        lambda: backend.listdir(grid.url(protocol, folder)),
        lambda: backend.checksum(url),
        lambda: backend.download(url, tmp_path / "down", 7),
        lambda: backend.write(url + "2", b"x"),
    ]
    grid.server(protocol).pause()
    with ThreadPoolExecutor(len(calls)) as threads:
        errors = [call.exception(2 * GENEROUS) for call in list(map(threads.submit, calls))]
    assert [error.fault for error in errors] == [Fault.TRANSIENT] * len(calls), errors
    assert os.listdir(tmp_path) == []

    grid.server(protocol).resume()
    assert size(backend, url) == 7
    backend.close()
    assert not children()


@pytest.mark.parametrize(("client", "protocol"), WAYS)
def test_a_refusal_needs_no_deadline_and_is_not_remembered(client, protocol, connect, grid, folder):
    backend, url = connect(client), grid.url(protocol, folder / "file")
    grid.server(protocol).stop()
    with fails(Fault.TRANSIENT) as caught:
        backend.stat(url)
    assert not re.search("(?i)within|expired|timed? ?out", caught.value.detail)
    grid.server(protocol).start()
    assert backend.stat(url).size == 7


def test_a_frozen_child_is_replaced(connect, grid, folder, children):
    backend, url = connect(timeout=1), grid.url("file", folder / "file")
    size(backend, url)
    (child,) = children()
    os.kill(child, signal.SIGSTOP)
    with fails(Fault.TRANSIENT, "no answer within 1 s"):
        backend.stat(url)
    assert not running(child)
    assert size(backend, url) == 7


@pytest.mark.parametrize("ending", ["close", "crash"])
def test_calls_end_with_the_child(ending, connect, grid, folder, children):
    backend, url = connect(), grid.url("srm", folder / "file")
    grid.srm.inject("Ls", fault="hang")
    with ThreadPoolExecutor(1) as threads:
        stuck = threads.submit(backend.stat, url)
        eventually(grid.srm.injected)
        assert backend.stat(url).size == 7
        (child,) = children()
        backend.close() if ending == "close" else os.kill(child, signal.SIGKILL)
        assert stuck.exception(GENEROUS).fault is Fault.TRANSIENT
    assert not running(child)
    if ending == "close":
        with fails(Fault.TRANSIENT, "closed"):
            backend.stat(url)
        assert not children()
    else:
        assert backend.stat(url).size == 7


def test_the_child_dies_with_a_killed_parent_even_if_it_cannot_run(grid_env, folder):
    program = (
        "import sys; from srmflow.storage.gfal.backend import Gfal2Backend, Transfer\n"
        "Gfal2Backend(Transfer()).stat(sys.argv[1])"
    )
    grid_env.srm.inject("Ls", fault="hang")
    with subprocess.Popen([sys.executable, "-c", program, grid_env.url("srm", folder)]) as parent:
        try:
            eventually(grid_env.srm.injected)
            states = {path.parent.name: path for path in Path("/proc").glob("[0-9]*/status")}
            (child,) = (pid for pid, path in states.items() if f"PPid:\t{parent.pid}\n" in text_of(path))
            os.kill(int(child), signal.SIGSTOP)
        finally:
            parent.kill()
    eventually(lambda: not running(child))


def text_of(path):
    try:
        return path.read_text()
    except OSError:
        return ""


def test_the_child_outlives_the_thread_that_started_it(connect, grid, folder, children):
    with ThreadPoolExecutor(1) as threads:
        backend = threads.submit(connect).result()
    backend.stat(grid.url("file", folder))
    first = children()
    backend.stat(grid.url("file", folder))
    assert children() == first != set()
