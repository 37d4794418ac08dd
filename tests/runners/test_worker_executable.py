"""The worker is packed once, so that later plans do not pay for it."""

from srmflow.runners import worker_executable


def test_a_python_that_cannot_run_it_is_tried_only_once(project, tmp_path, monkeypatch):
    log = tmp_path / "starts"
    broken = project.write("bin/python3", f"#!/bin/sh\necho >>{log}\nexit 127")
    monkeypatch.setattr(worker_executable, "_pythons", lambda: [str(broken)])
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    for name in ("first", "second"):
        worker_executable.write_worker(tmp_path / name)
    assert log.read_text() == "\n"
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()
