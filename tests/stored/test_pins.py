"""Results of older formats notice the changes that their own fingerprint of the code leaves out."""

import shutil
from pathlib import Path

import pytest
from support.campaigns import load, plan
from support.project import Project

import srmflow
from srmflow.storage.store import LEDGER

EVENTS = {"format-1": 6, "format-2": 4}
"""Those that were neither adopted nor excluded."""


@pytest.fixture(params=EVENTS)
def old(request, tmp_path, monkeypatch):
    project = Project(shutil.copytree(Path(__file__).parent / request.param, tmp_path / request.param))
    project.edit("srmflow.toml", "\n[events]\n", '\n[events]\ncondor.getenv = "BEAM"\n')
    monkeypatch.setenv("BEAM", "197")
    return project


def campaign(project):
    return srmflow.load_campaign(project.folder / "srmflow.toml")


def stale_events(project):
    return [task for task in campaign(project).plan().stale if task.startswith("events/")]


def test_a_variable_that_changes_after_the_first_run_makes_them_stale(old, monkeypatch):
    assert campaign(old).run().stale == ()
    monkeypatch.setenv("BEAM", "208")
    assert len(stale_events(old)) == EVENTS[old.folder.name]
    assert "-variable BEAM: 197\n+variable BEAM: 208\n" in campaign(old).diff().versions[-1].diff
    monkeypatch.setenv("BEAM", "197")
    assert stale_events(old) == []
    monkeypatch.setenv("BEAM", "208")
    campaign(old).accept()
    assert campaign(old).run().stale == ()
    assert old.json("status", "--storage", old.folder / "store")["stale"] == 0


def test_new_results_are_not_mixed_with_them(old, monkeypatch):
    campaign(old).run()
    monkeypatch.setenv("BEAM", "208")
    old.edit("srmflow.toml", "count = ", "count = 1")
    assert "another version of variable BEAM" in old("run", status=2).stderr
    assert len(old.json("redo", "--stale", "--dry-run")["retired"]) >= EVENTS[old.folder.name]


def test_an_edit_that_is_undone_after_the_first_run_leaves_no_gap(old, monkeypatch):
    old.edit("srmflow.toml", "\nstorage =", f'\nrenamed_from = "{old.folder.name}"\nstorage =')
    old.edit("event.sh", "#!/bin/sh", "#!/bin/sh -e")
    campaign(old).accept()
    campaign(old).run()
    old.edit("event.sh", "#!/bin/sh -e", "#!/bin/sh")
    assert campaign(old).run().stale == ()
    monkeypatch.setenv("BEAM", "208")
    assert len(stale_events(old)) == EVENTS[old.folder.name]


def test_a_step_runs_again_and_its_edits_do_not_lengthen_the_ledger(old, monkeypatch):
    last = load(old).spec.groups[-1].name
    old.edit("srmflow.toml", f"[steps.{last}]\n", f'[steps.{last}]\ncondor.getenv = "CUT"\n')
    monkeypatch.setenv("CUT", "1")
    assert list(plan(old).missing) == []
    campaign(old).run()
    entries = sorted((old.folder / "store" / LEDGER).iterdir())
    monkeypatch.setenv("CUT", "2")
    assert list(plan(old).missing) == [last]
    old.edit("srmflow.toml", '"sh", "-c"', '"sh", "-ec"')
    campaign(old).run()
    assert sorted((old.folder / "store" / LEDGER).iterdir()) == entries
