"""The worker is packed once, so that later plans do not pay for it."""

import sys
import time
import zipfile

from srmflow.runners import worker_executable
from srmflow.worker.bytecode import PYTHON


def test_a_python_that_cannot_run_it_is_tried_only_once(project, tmp_path, monkeypatch):
    log = tmp_path / "starts"
    broken = project.write("bin/python3", f"#!/bin/sh\necho >>{log}\nexit 127")
    monkeypatch.setattr(worker_executable, "_pythons", lambda: [str(broken)])
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    for name in ("first", "second"):
        worker_executable.write_worker(tmp_path / name)
    assert log.read_text() == "\n"
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


def test_a_python_that_failed_once_is_tried_again_later(project, tmp_path, monkeypatch):
    log, now = tmp_path / "starts", time.time()
    script = f'#!/bin/sh\necho >>{log}\n[ $(wc -l <{log}) = 1 ] && exit 1\nexec {sys.executable} "$@"'
    moody = project.write("bin/python3", script)
    monkeypatch.setattr(worker_executable, "_pythons", lambda: [str(moody)])
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    has_bytecode = []
    for days in range(3):
        monkeypatch.setattr(time, "time", lambda days=days: now + days * 86400)
        worker_executable.write_worker(tmp_path / "worker")
        has_bytecode.append(zipfile.Path(tmp_path / "worker", f"bytecode/{PYTHON}").exists())
    assert has_bytecode == [False, True, True]
    assert log.read_text() == "\n\n"
