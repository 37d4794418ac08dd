"""Rare turns of a commit, each brought about on purpose. The simulation searches for others."""

from pathlib import Path

import pytest
from support.finished import Hasty

from srmflow.manifest import clearing
from srmflow.storage.faults import StorageError
from srmflow.storage.folder import FolderBackend


def test_the_last_output_is_not_renamed_without_the_others(done, monkeypatch):
    done.forget(2)
    real, found = FolderBackend.rename, []

    def fenced_once(backend, url, to):
        if Path(to).name == "2.a" and not found:
            found.append("fence")
            Path(url).unlink()
        if Path(to).name == "2.b":
            found.append((done.store / "out/2.a").exists())
        real(backend, url, to)

    monkeypatch.setattr(FolderBackend, "rename", fenced_once)
    assert done.commit(2)
    assert found == ["fence", True]


def test_slow_rounds_are_followed_by_long_waits(done, monkeypatch):
    done.forget(2)
    now, waits = [1e9], []

    def slow_rival(store, paths):
        now[0] += 600
        for upload in done.store.glob("out/.2.*"):
            upload.unlink()

    monkeypatch.setattr(clearing, "clear", slow_rival)
    monkeypatch.setattr(Hasty, "now", lambda clock: now[0])
    monkeypatch.setattr(Hasty, "sleep", lambda clock, seconds: waits.append(seconds))
    with pytest.raises(StorageError, match="12 records in a row were spoiled"):
        done.commit(2)
    assert 600 < max(waits) <= 3600 + 120
