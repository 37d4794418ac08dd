"""Older storages are continued in today's format, which an earlier release refuses."""

import json
import shutil
from pathlib import Path

import pytest
from support.campaigns import plan, work
from support.project import Project

from srmflow.manifest import names
from srmflow.manifest.history import list_history
from srmflow.manifest.markers import retire
from srmflow.manifest.record import NewerFormat
from srmflow.storage.settings import Transfer
from srmflow.storage.store import connect


@pytest.mark.parametrize(("folder", "task"), [("format-1", "tables"), ("format-2", "total")])
def test_all_that_is_added_has_todays_format(tmp_path, monkeypatch, folder, task):
    project = Project(shutil.copytree(Path(__file__).parents[1] / "stored" / folder, tmp_path / "stored"))
    manifest = project.folder / "store/_srmflow"
    before = set(manifest.rglob("*~*"))
    with connect(str(manifest.parent), Transfer()) as store:
        retire(store, list_history(store, task), "redo")
    assert work(project) == [task]
    added = set(manifest.rglob("*~*")) - before
    assert {path.parent.name for path in added} == {task, "_ledger"}
    assert {json.loads(path.read_bytes())["format"] for path in added} == {names.FORMAT}
    assert (plan(project).missing, plan(project).survey.stale) == ([], [])

    monkeypatch.setattr(names, "FORMAT", names.FORMAT - 1)
    with pytest.raises(NewerFormat, match="_ledger"):
        plan(project)
