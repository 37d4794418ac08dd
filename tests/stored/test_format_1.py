"""A campaign that was stored in format 1. If a change breaks this test, it breaks users' campaigns too."""

import json
import shutil
from pathlib import Path

import pytest
from simulation.old_formats import encode_in
from support.project import Project

from srmflow.manifest.names import RecordName
from srmflow.manifest.record import decode

SEEDS = {
    "events/0-5/0": None,  # adopted
    "events/0-5/1": 1002,  # redone
    "events/0-5/2": 1003,  # after a torn record
    "events/0-5/3": 1007,  # added by an edit
    "events/5-10/0": 1004,
    "events/5-10/1": 1005,  # under its upload name
    "events/5-10/3": 1008,  # excluded, and taken back
}


@pytest.fixture
def stored(tmp_path):
    return Project(shutil.copytree(Path(__file__).parent / "format-1", tmp_path / "stored"))


def test_it_opens_whole(stored):
    plan = stored.json("plan", "--missing")
    assert (plan["done"], plan["missing"]) == (14, [])
    audit = stored.json("audit", "--level", "read")
    assert (audit["checked"], audit["findings"]) == (14, [])
    assert stored.json("redo", "--stale", "--dry-run")["retired"] == []
    assert stored("exclude", "--list").stdout == "events/5-10/2: the solver diverges\n"
    rows = map(json.loads, stored("export", "events", "--format", "jsonl").stdout.splitlines())
    assert {row["task"]: row["seed"] for row in rows} == SEEDS
    leftovers = stored.json("clean", "--set-aside", "--older-than", "0", "--force")["files"]
    assert [file["kind"] for file in leftovers] == ["aside"] * 3


def test_it_goes_on_with_the_same_seeds(stored):
    stored("exclude", "--undo", "events/5-10/2")
    stored("redo", "events/0-5/0")
    stored.edit("srmflow.toml", "count = 4", "count = 5")
    stored("run", "-j", "4")
    seeds = (stored.folder / "store/tables/seeds.txt").read_text().split()[1::2]
    assert list(map(int, seeds)) == [1001, 1002, 1003, 1007, 1009, 1004, 1005, 1006, 1008, 1010]
    stored("audit")


def test_its_records_would_get_the_same_names_today(stored):
    """Listings are judged by the digests in the names, so none of their rules may change."""
    paths = [path for path in stored.folder.rglob("*~1~*") if path.read_bytes().endswith(b"}\n")]
    assert len(paths) == 15
    for path in paths:
        name, data = RecordName(*path.name.split("~")), path.read_bytes()
        assert encode_in(1, decode(name, data, ""), name.listed, json.loads(data)["nonce"]) == (name, data)


def test_a_second_campaign_on_it_is_refused_once_the_first_has_run(stored):
    stored("redo", "events/0-5/1")
    stored("run")
    stored.edit("srmflow.toml", 'name = "format-1"', 'name = "other"')
    assert "belongs to the campaign 'format-1'" in stored("plan", "--missing", status=2).stderr


def test_a_campaign_with_other_code_stops_until_the_user_claims_the_storage(stored):
    before = sorted((stored.folder / "store").rglob("*"))
    stored.edit("srmflow.toml", 'name = "format-1"', 'name = "other"')
    stored.edit("srmflow.toml", 'command = ["', 'command = ["env", "')
    for command in (["run"], ["status"], ["clean", "--all", "--yes"]):
        assert 'renamed_from = "other"' in stored(*command, status=2).stderr
    assert sorted((stored.folder / "store").rglob("*")) == before
    stored.edit("srmflow.toml", 'name = "other"', 'name = "other"\nrenamed_from = "other"')
    assert len(stored.json("redo", "--stale", "--dry-run")["retired"]) >= 6
