"""What the storage pays for a plan and for an audit, counted at the SRM endpoint."""

import pytest
from benchmarks.bench import Bench


@pytest.fixture
def bench(grid_env, tmp_path):
    return Bench(grid_env, tmp_path, runs=0, latency=0)


def test_a_plan_takes_few_calls_at_once_and_reads_no_record(project, bench):
    file = bench.campaign("srm", 5000, size=1)
    bench.grid.srm.configure(latency=0.05)
    bench.grid.srm.inject("PrepareToGet", fault="SRM_FAILURE", path="_srmflow/events/", times=None)
    planned = project.json("plan", "--missing", "-c", file)
    assert (planned["done"], len(planned["missing"]), planned["stale"]) == (4850, 150, [])
    assert bench.grid.srm.calls().total() <= 60
    assert bench.grid.srm.peak_concurrency() > 1
    assert not bench.grid.srm.injected()


def test_an_audit_reads_only_suspect_records_and_keeps_to_its_cap(project, bench):
    file = bench.campaign("srm", 40, size=2)
    stored = bench.grid.data / file.parent.name
    (stored / "events/ev00003.dat").write_bytes(b"\0\1")
    (record,) = stored.glob("_srmflow/events/_0/5~*")
    record.write_text(record.read_text().replace('"format": 3', '"format": 4'))
    bench.grid.srm.configure(latency=0.05)
    findings = project.json("audit", "--connections", 3, "-c", file, status=1)["findings"]
    kinds = [(finding["task"], finding["kind"]) for finding in findings]
    assert kinds == [("events/3", "checksum"), ("events/5", "bad-record")]
    assert bench.grid.srm.peak_concurrency() == 3
    assert bench.grid.srm.calls()["PrepareToGet"] <= 2 + len(list(stored.glob("_srmflow/_ledger/*")))


@pytest.mark.parametrize("protocol", ["root", "srm"])
def test_a_plan_starts_gfal2_once(project, bench, protocol):
    file = bench.campaign(protocol, 10, size=3)
    setup, starts = file.with_name("setup.sh"), file.with_name("starts")
    setup.write_text(f"echo >> {starts}")
    file.write_text(f'{file.read_text()}[transfer]\ntimeout = "2m"\ngfal2_setup = "{setup}"\n')
    assert project.json("plan", "--missing", "--connections", 2, "-c", file)["missing"] == ["events/7"]
    assert starts.read_text() == "\n"
