"""A campaign that was stored in format 3. If a change breaks this test, it breaks users' campaigns too."""

import json
import shutil
from pathlib import Path

import pytest
from simulation.old_formats import encode_in
from support.campaigns import plan, work
from support.project import Project

from srmflow.manifest.names import RecordName
from srmflow.manifest.record import decode

BASE = 111_519_000
SEEDS = {
    **{f"events/{sample}/{n}": BASE + 1 + n for sample in ("dy", "up") for n in range(3)},
    "events/rows/1": BASE + 12,  # equal rows
    "events/rows/2": BASE + 13,
    "events/old/0": None,  # adopted
}
SCAN = "1 139\n7 111519012 423872430\n7 111519013 423872431\n"


@pytest.fixture
def stored(tmp_path):
    return Project(shutil.copytree(Path(__file__).parent / "format-3", tmp_path / "stored"))


def test_it_opens_whole(stored):
    planned = stored.json("plan", "--missing")
    assert (planned["done"], planned["missing"], planned["stale"], planned["remake"]) == (14, [], [], [])
    audit = stored.json("audit", "--level", "read")
    assert (audit["checked"], audit["findings"]) == (14, [])
    assert {row["task"]: row["seed"] for row in stored.json("export", "events")["outputs"]} == SEEDS
    assert "only a remark" in stored("trace", "total").stdout


def test_it_is_read_without_its_file(stored, project):
    status = project.json("status", "--storage", stored.folder / "store")
    assert (status["done"], status["stale"]) == (14, 0)
    assert [(one["name"], one["events"], one["state"]) for one in status["until"]] == [
        ("events/dy", 3, "precise")
    ]


def test_it_makes_what_it_dropped_again_with_the_same_seeds_and_goes_on(stored):
    stored("redo", "scan/1")
    stored.edit("srmflow.toml", "[samples.old]\ncount = 1", "[samples.old]\ncount = 2")
    assert work(stored) == ["events/old/1", "smear/rows/1", "smear/rows/2", "total", "scan/1/rows"]
    assert (stored.folder / "store/scan1").read_text() == SCAN
    assert (stored.folder / "store/old/ev1").read_text() == f"old {BASE + 15}\n"


def test_it_knows_the_code_of_its_adopted_event_and_the_sizes_of_its_inputs(stored):
    stored.write("old.card", "edited")
    stored.write("store/ic/2", "longer")
    assert plan(stored).survey.stale_itself == {"events/old/0", "events/rows/2"}


def test_its_records_would_get_the_same_names_today(stored):
    """Listings are judged by the digests in the names, so none of their rules may change."""
    paths = [path for path in stored.folder.rglob("*~3~*") if path.name.count("~") == 12]
    assert len(paths) == 16
    for path in paths:
        name, data = RecordName(*path.name.split("~")), path.read_bytes()
        assert encode_in(3, decode(name, data, ""), name.listed, json.loads(data)["nonce"]) == (name, data)
