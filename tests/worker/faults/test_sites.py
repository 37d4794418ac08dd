"""Storage that offers less than usual, or spoils what it sends."""

import os

import pytest
from support.workers import WRITE, outputs_of
from testgrid.srm.faults import damage


@pytest.mark.parametrize(("verify", "verified", "reads"), [("checksum", "checksum", 3), ("size", "size", 1)])
def test_a_server_without_checksums(verify, verified, reads, site):
    job = site.start(
        site.grid.url_without_checksums("root", site.folder),
        WRITE,
        f"--verify={verify}",
        env={"SRMFLOW_VERBOSE": "1"},
    )
    job.ends()
    assert site.stored() == outputs_of(1)
    assert [file["verified"] for file in site.records()[0]["files"]] == [verified] * 2
    assert sum(line.startswith(("download", "read")) for line in job.log.splitlines()) == reads


def test_srm_without_checksums_still_catches_a_changed_byte(site):
    site.grid.srm.configure(checksums=False)
    site.grid.srm.inject(fault="corrupt")
    assert site.start("srm").ends()["storage_retries"] == 1
    assert site.stored() == outputs_of(1)


def test_storage_that_allows_neither_rename_nor_delete(site):
    site.grid.srm.configure(allow_rename=False, allow_delete=False)
    site.start("srm").ends()
    assert [path.read_bytes() for path in site.hidden("upload")] == list(outputs_of(1).values())
    assert site.is_done()
    assert site.start("srm").ends()["status"] == "skipped"


def test_a_folder_that_cannot_be_written(site):
    site.folder.chmod(0o555)
    result = site.start("srm").ends(32)
    site.folder.chmod(0o755)
    assert (result["cause"], result["storage_retries"]) == ("permission", 0)


def test_a_busy_input_is_waited_for(site):
    (site.folder / "in").write_text("input")
    site.grid.srm.inject("PrepareToGet", fault="SRM_FILE_BUSY")
    assert site.start("srm", "cp in a", "--in=in=in", outputs="a").ends()["storage_retries"] == 1
    assert site.stored()["a"] == b"input"


def test_a_spoiled_input_never_reaches_the_payload_and_a_mirror_stands_in(site):
    for name in ("first", "second"):
        (site.folder / name).write_text("input")
    site.start("srm", "exit 1", "--in=in=first").ends(10)  # the server now remembers the checksum
    before = (site.folder / "first").stat()
    damage(site.folder / "first", "corrupt")
    os.utime(site.folder / "first", ns=(before.st_atime_ns, before.st_mtime_ns))
    site.start("srm", "cp in a", "--in=in=first", "--in=in=second", outputs="a").ends()
    assert site.stored()["a"] == b"input"


def test_an_input_on_tape_is_not_missing_and_holds_no_slot(site):
    (site.folder / "in").write_text("input")
    site.grid.srm.to_tape(site.folder / "in", seconds=3600)
    assert site.start("srm", WRITE, "--in=in=in").ends(35)["cause"] == "tape"
