"""Workers that die in stage-out, and workers that meet there."""

import signal

import pytest
from support.expect import REMOTE
from support.workers import PAUSE, RECORD, UPLOAD, WRITE, outputs_of


@pytest.mark.parametrize("protocol", REMOTE)
def test_sigkill_during_an_upload(protocol, site):
    job = site.start(protocol, f"{WRITE}; truncate -s 400000000 a")
    job.until(lambda: any(path.name.startswith(".a") for path in site.hidden("upload"))).process.kill()
    assert job.ends(-signal.SIGKILL)["phase"] == "stage-out"
    assert not site.stored()
    assert not site.is_done()
    site.start(protocol).ends()
    assert site.stored() == outputs_of(2)


@pytest.mark.parametrize(
    ("call", "path", "runs"),
    [("PrepareToPut", RECORD, 2), ("Mv", UPLOAD, 1), ("Mv", r"\.b\.srmflow-upload-", 1)],
    ids=["before the record", "before the renames", "between the renames"],
)
def test_sigkill_costs_the_payload_only_before_the_record(call, path, runs, site):
    site.grid.srm.inject(call, fault="hang", path=path)
    job = site.start("srm").until(site.grid.srm.hung)
    job.process.kill()
    job.ends(-signal.SIGKILL)
    assert not site.is_done()
    site.start("srm").ends()
    assert (site.runs, site.stored()) == (runs, outputs_of(runs))
    assert site.is_done()


def test_a_record_that_srm_still_holds_busy_does_not_block_the_next_attempt(site):
    site.grid.srm.inject("PutDone", fault="hang", path=RECORD)
    job = site.start("srm").until(site.grid.srm.hung)
    job.process.kill()
    job.ends(-signal.SIGKILL)
    site.start("srm").ends()
    assert site.stored() == outputs_of(2)
    assert site.start("srm").ends()["status"] == "skipped"


def test_an_eviction_ends_a_transfer_that_hangs(site):
    site.grid.srm.inject("PutDone", fault="hang", path=UPLOAD)
    job = site.start("srm", WRITE, "--timeout=1h").until(site.grid.srm.hung)
    job.process.terminate()
    result = job.ends(50)
    assert (result["cause"], result["phase"]) == ("interrupted", "stage-out")
    assert not site.records()


@pytest.mark.parametrize("protocol", ["folder", *REMOTE])
def test_two_workers_with_different_bytes_of_equal_size(protocol, site):
    jobs = [site.start(protocol, f"{WRITE}; {PAUSE}").paused() for _ in range(2)]
    for job in jobs:
        job.resume()
    assert [job.ends()["status"] for job in jobs] == ["done", "done"]
    assert site.stored() in (outputs_of(1), outputs_of(2))
    assert site.is_done()
