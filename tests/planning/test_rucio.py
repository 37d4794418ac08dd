"""`files = { rucio = ... }`, against a real Rucio server."""

import hashlib
import sys
from pathlib import Path

import pytest
from support.campaigns import load, minimal, plan, record, stored, work
from testgrid.rucio import SCOPE, SITES
from testgrid.server import Ports

import srmflow
from srmflow.worker.causes import Failure

FIRST, SECOND = SITES
SUM = """
[steps.sum]
after = ["events"]
command = ["sh", "-c", "xargs cat < {inputs} > sum"]
outputs = { sum = "sum" }
"""


@pytest.fixture
def catalogue(rucio, grid_env, monkeypatch):
    monkeypatch.setenv("RUCIO_CONFIG", rucio.env["RUCIO_CONFIG"])
    return rucio


def write(project, dataset, more="", keys=""):
    files = f"files = {{ rucio = {dataset!r}{keys} }}\n{more}\n{SUM}"
    minimal(project, files, count="", command='["sh", "-c", "xargs cat < {inputs} > out"]')
    return srmflow.load_campaign(project.folder / "srmflow.toml")


def test_a_dataset_runs_with_one_replica_of_each_file_gone_and_grows(project, catalogue, grid):
    dataset = catalogue.add_dataset("run1", {f"{name}.dat": name.encode() for name in "bcd"})
    campaign = write(project, dataset, "per_job = 2")
    catalogue.replica(FIRST, "b.dat").unlink()
    catalogue.replica(SECOND, "c.dat").unlink()
    catalogue.replica(FIRST, "d.dat").unlink()
    project("run", "-j2")
    assert stored(project, "sum") == "bcd"
    assert srmflow.open_storage(project.folder / "store").plan().done == 3
    assert record(project, "events/1").about["members"] == [{"file": f"rucio:{SCOPE}:d.dat"}]

    project.edit("srmflow.toml", f"{dataset!r}", f"{dataset!r}, rses = {SECOND!r}")  # so, other replicas
    assert (campaign.plan().missing, campaign.plan().stale) == ((), ())
    write(project, dataset, "per_job = 2")
    catalogue.add_dataset("run1", {"a.dat": b"a"})
    now = campaign.plan()
    assert (now.missing, now.stale) == (("events/2", "sum"), ())
    grid.server(SITES[FIRST]).stop()
    try:
        assert work(project) == ["events/2", "sum"]
        assert (stored(project, "sum"), campaign.audit().exit_status) == ("bcda", 0)
    finally:
        grid.server(SITES[FIRST]).start()


@pytest.mark.parametrize("bad", SITES)
def test_a_replica_must_have_the_catalogues_checksum(project, catalogue, bad, monkeypatch):
    monkeypatch.setattr("srmflow.storage.clock.Clock.sleep", lambda self, seconds: None)
    write(project, catalogue.add_dataset(f"bad-at-{bad}", {f"{bad}.dat": b"right"}))
    catalogue.replica(bad, f"{bad}.dat").write_text("wrong")
    work(project)
    assert stored(project, "sum") == "right"


def test_a_file_with_only_an_md5_is_held_to_that(project, catalogue, grid, monkeypatch):
    monkeypatch.setattr("srmflow.storage.clock.Clock.sleep", lambda self, seconds: None)
    dataset, path = catalogue.add_dataset("md5", {"first.dat": b"1"}), catalogue.replica(FIRST, "md5.dat")
    file = {"scope": SCOPE, "name": "md5.dat", "bytes": 5, "md5": hashlib.md5(b"right").hexdigest()}
    catalogue.client.add_replicas(FIRST, [file | {"pfn": grid.url(SITES[FIRST], path)}])
    catalogue.client.attach_dids(SCOPE, "md5", [{"scope": SCOPE, "name": "md5.dat"}])
    write(project, dataset)
    path.write_text("wrong")
    with pytest.raises(srmflow.SrmflowError, match="MD5"):
        work(project)
    path.write_text("right")
    work(project)
    assert stored(project, "sum") == "1right"


def test_a_container_counts_each_file_once_and_one_with_no_replica_fails(project, catalogue):
    catalogue.add_dataset("part1", {"x.dat": b"x"})
    catalogue.add_dataset("part2", {"y.dat": b"y"}, [SECOND])
    catalogue.client.attach_dids(SCOPE, "part2", [{"scope": SCOPE, "name": "x.dat"}])
    catalogue.client.add_container(SCOPE, "all")
    catalogue.client.attach_dids(SCOPE, "all", [{"scope": SCOPE, "name": f"part{n}"} for n in (1, 2)])
    write(project, [f"{SCOPE}:all", f"{SCOPE}:part1"], keys=f', rses = "{FIRST}"')
    assert plan(project).missing == ["events/0", "events/1", "sum"]
    with pytest.raises(Failure, match=f"Rucio has no replica of {SCOPE}:y.dat"):
        work(project)


def test_unstaged_files_are_named_by_a_replica_that_is_there(project, catalogue, grid, monkeypatch):
    monkeypatch.setattr("srmflow.storage.clock.Clock.sleep", lambda self, seconds: None)
    write(project, catalogue.add_dataset("remote", {"r.dat": b"r", "s.dat": b"s"}), "stage = false")
    project.edit("srmflow.toml", "xargs cat < {inputs} > out", "cp {inputs} out")
    catalogue.replica(FIRST, "r.dat").unlink()
    catalogue.replica(SECOND, "s.dat").unlink()
    work(project)
    there = ((SECOND, "r.dat"), (FIRST, "s.dat"))
    assert stored(project, "sum").split() == [
        grid.url(SITES[one[0]], catalogue.replica(*one)) for one in there
    ]


def test_a_dataset_that_is_unknown_or_cannot_be_asked_is_never_empty(project, catalogue, tmp_path):
    with pytest.raises(srmflow.UsageError, match=r"events\.files: Rucio says: .*not found"):
        write(project, f"{SCOPE}:unknown").plan()
    with pytest.raises(srmflow.UsageError, match="Rucio lists 0 files"):
        write(project, catalogue.add_dataset("empty", {})).plan()
    write(project, catalogue.add_dataset("sound", {"z.dat": b"z"}))
    settings = Path(catalogue.env["RUCIO_CONFIG"]).read_text()
    with Ports() as ports:  # reserved, so that nothing listens there
        down = settings.replace(f":{catalogue.server.port}", f":{ports.reserve()}")
        project.env = {"RUCIO_CONFIG": str(project.write("down.cfg", down))}
        assert "cannot ask Rucio" in project("plan", "--missing", status=3).stderr


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ('rucio = "physics_Main.r123"', "has no scope"),
        ("rucio = []", "exactly one of"),
        ('rucio = "a:b", storage = "up"', "exactly one of"),
        ('rucio = "a:b", name = "*.root"', "belong to another campaign"),
        ('storage = "up", rses = "SITE"', "needs `rucio`"),
    ],
)
def test_a_bad_table(project, files, message):
    minimal(project, f"files = {{ {files} }}", count="")
    with pytest.raises(srmflow.UsageError, match=message):
        load(project)


def test_without_the_client_the_extra_is_named(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "rucio.client", None)
    with pytest.raises(srmflow.UsageError) as error:
        write(project, "data24:physics_Main.r123").plan()
    assert "srmflow[rucio]" in error.value.remedy
