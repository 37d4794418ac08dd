"""Full disks, on the storage and on the worker."""

import pytest
from support.workers import WRITE, outputs_of

_TOO_MUCH = 9 << 20


@pytest.mark.parametrize("protocol", ["file", "root", "gsiftp", "srm"])
def test_a_full_storage(protocol, site):
    small = site.grid.small / site.folder.name
    job = site.start(site.grid.small_url(protocol, small), f"truncate -s {_TOO_MUCH} a", outputs="a")
    assert job.ends(33)["cause"] == "quota"
    assert not [path for path in small.rglob("*") if path.is_file()]


def test_a_worker_whose_payload_took_a_while_waits_for_space(site):
    site.grid.srm.inject("PrepareToPut", fault="SRM_NO_FREE_SPACE")
    job = site.start("srm", f"sleep 1; {WRITE}")
    job.ends()
    assert "quota is exceeded" in job.log
    assert site.stored() == outputs_of(1)


def test_no_room_for_an_input(site):
    (site.folder / "big").write_bytes(bytes(_TOO_MUCH))
    job = site.start("srm", WRITE, "--in=big=big", scratch=site.grid.small)
    result = job.ends(41)
    assert (result["cause"], result["phase"], site.runs) == ("disk", "stage-in", 0)
    assert [path.name for path in job.folder.iterdir()] == ["srmflow-result.json"]


@pytest.mark.parametrize("status", [0, 1])
def test_a_payload_that_fills_its_disk_fails_whatever_it_says(status, site):
    script = f"{WRITE}; head -c {_TOO_MUCH} /dev/zero >>a; exit {status}"
    result = site.start("srm", script, scratch=site.grid.small).ends(41)
    assert result["message"] == f"the payload exited with status {status}, and its disk is full"
    assert not site.stored()
