"""A storage fault costs a retry, never the computation."""

import pytest
from support.expect import REMOTE
from support.workers import PAUSE, RECORD, UPLOAD, WRITE, outputs_of

from srmflow.storage.backend import copy_seconds

_LARGE = 200_000_000


@pytest.mark.parametrize(
    ("call", "fault", "path"),
    [
        ("PrepareToPut", "SRM_FAILURE", UPLOAD),
        ("PrepareToPut", "lose-reply", UPLOAD),
        ("PrepareToPut", "SRM_FILE_BUSY", UPLOAD),
        ("PrepareToPut", "SRM_DUPLICATION_ERROR", UPLOAD),
        ("PutDone", "truncate", UPLOAD),
        ("PutDone", "corrupt", UPLOAD),
        ("PutDone", "lose-reply", UPLOAD),
        ("PutDone", "SRM_ABORTED", UPLOAD),
        ("Ls", "SRM_FILE_BUSY", UPLOAD),
        ("Ls", "SRM_FILE_LOST", UPLOAD),
        ("PrepareToPut", "drop", RECORD),
        ("PrepareToPut", "lose-reply", RECORD),
        ("PutDone", "truncate", RECORD),
        ("PutDone", "corrupt", RECORD),
        ("PutDone", "lose-reply", RECORD),
        ("Mv", "lose-reply", UPLOAD),
        ("Mv", "SRM_FILE_BUSY", UPLOAD),
        ("Mkdir", "SRM_FAILURE", "_srmflow"),
    ],
    ids=lambda value: {UPLOAD: "upload", RECORD: "record"}.get(value),
)
def test_a_fault_of_one_srm_call(call, fault, path, site):
    site.grid.srm.inject(call, fault=fault, path=path)
    assert site.start("srm").ends()["status"] == "done"
    assert site.grid.srm.injected() == {fault: 1}
    assert site.stored() == outputs_of(1)
    assert site.is_done()


def test_a_file_that_shows_late_is_not_sent_again(site):
    site.grid.srm.inject("Ls", fault="SRM_INVALID_PATH", path=UPLOAD, times=2)
    assert site.start("srm").ends()["storage_retries"] == 0
    assert site.grid.srm.injected().total() == 2
    assert site.grid.srm.calls()["PutDone"] == 3


def test_no_record_until_the_bytes_match(site):
    site.grid.srm.inject(fault="corrupt", path=UPLOAD, times=None)
    assert site.start("srm").ends(31)["cause"] == "corrupt"
    assert not site.records()
    assert not site.stored()


def test_a_late_clean_up_of_a_timed_out_try_spares_the_result(site):
    site.grid.srm.inject("PutDone", fault="hang", path=UPLOAD)
    site.start("srm", WRITE, "--timeout=3").ends()
    [abandoned] = site.grid.srm.hung()
    (site.folder / abandoned).unlink(missing_ok=True)
    assert site.stored() == outputs_of(1)
    assert site.is_done()


@pytest.mark.parametrize(("protocol", "server"), [*zip(REMOTE, REMOTE, strict=True), ("srm", "https")])
def test_a_server_stands_still(protocol, server, site):
    site.grid.srm.configure(turl="https")
    job = site.start(protocol, f"{PAUSE}; {WRITE}", "--timeout=1", outputs="a").paused()
    site.grid.server(server).pause()
    job.resume().retrying()
    site.grid.server(server).resume()
    assert job.ends()["status"] == "done"
    assert site.stored() == {"a": b"run 1 a\n"}


@pytest.mark.parametrize(("protocol", "server"), [*zip(REMOTE, REMOTE, strict=True), ("srm", "gsiftp")])
def test_a_server_crashes_during_an_upload_and_comes_back(protocol, server, site):
    job = site.start(protocol, f"truncate -s {_LARGE} a", "--timeout=20", outputs="a")
    job.until(lambda: any(upload.stat().st_size for upload in site.hidden("upload")))
    site.grid.server(server).stop()
    job.retrying(copy_seconds(60, _LARGE))  # GridFTP's client may not notice, and then meets its deadline
    site.grid.server(server).start()
    assert job.ends()["status"] == "done"
    assert (site.runs, (site.folder / "a").stat().st_size) == (1, _LARGE)
    assert site.is_done()


def test_patience_has_an_end(site):
    job = site.start("srm", f"{PAUSE}; {WRITE}", "--patience=1").paused()
    site.grid.server("srm").stop()
    result = job.resume().ends(30)
    assert (result["cause"], result["phase"]) == ("storage", "stage-out")


@pytest.mark.parametrize("protocol", REMOTE)
def test_no_payload_runs_while_the_storage_cannot_say_whether_it_must(protocol, site):
    site.grid.server(protocol).stop()
    assert site.start(protocol, WRITE, "--patience=0").ends(30)["phase"] == "stage-in"
    assert site.runs == 0
