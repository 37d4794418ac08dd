"""A campaign that was stored in format 2. If a change breaks this test, it breaks users' campaigns too."""

import json
import shutil
from pathlib import Path

import pytest
from simulation.old_formats import encode_in
from support.project import Project

from srmflow.manifest.names import RecordName
from srmflow.manifest.record import decode

TOTAL = "1 0.1 CP5 121\n2 0.1 CP5 121\n3 1 CP5 121\n4 1 CP5 121\n"


@pytest.fixture
def stored(tmp_path):
    return Project(shutil.copytree(Path(__file__).parent / "format-2", tmp_path / "stored"))


def test_it_opens_whole(stored):
    plan = stored.json("plan", "--missing")
    assert (plan["done"], plan["missing"], plan["stale"], plan["remake"]) == (10, [], [], [])
    audit = stored.json("audit", "--level", "read")
    assert (audit["checked"], audit["findings"]) == (10, [])
    assert stored("exclude", "--list").stdout == "events/signal/2: the solver diverges\n"
    rows = list(map(json.loads, stored("export", "events", "--format", "jsonl").stdout.splitlines()))
    assert {row["path"]: (row["seed"], row["metrics"]) for row in rows} == {
        "signal/logs0/log": (1, {"events": 10}),
        "signal/logs1/log": (2, {"events": 10}),
        "data/logs1/log": (4, {"events": 10}),
    }


def test_it_makes_what_it_dropped_again_with_the_same_seeds(stored):
    stored("exclude", "--undo", "events/signal/2")
    stored("redo", "skim/data/1")
    assert stored.json("plan", "--missing")["remake"] == ["events/data/1"]
    stored("run", "-j", "2")
    assert (stored.folder / "store/total.txt").read_text() == f"{TOTAL}5 0.1 CP5 121\n"
    stored("audit")


def test_its_description_rebuilds_it(stored, project):
    project("init", "--from", str(stored.folder / "store"), "--storage", str(project.folder / "new"))
    assert (project.folder / "event.sh").read_text() == (stored.folder / "event.sh").read_text()
    project("fetch", "total", "--storage", str(stored.folder / "store"))
    assert (project.folder / "fetched/total.txt").read_text() == TOTAL


def test_its_records_would_get_the_same_names_today(stored):
    """Listings are judged by the digests in the names, so none of their rules may change."""
    paths = list(stored.folder.rglob("*~2~[01]*"))
    assert len(paths) == 12
    for path in paths:
        name, data = RecordName(*path.name.split("~")), path.read_bytes()
        assert encode_in(2, decode(name, data, ""), name.listed, json.loads(data)["nonce"]) == (name, data)
