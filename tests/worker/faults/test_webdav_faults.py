"""Faults of single WebDAV requests, between the worker and a real server."""

import pytest
from support.workers import RECORD, UPLOAD, WRITE, outputs_of
from testgrid.tools import tool
from testgrid.traits import Fault

INPUT = "/in$"


@pytest.mark.parametrize("kind", ["hang", "reset", "lose-reply", "cut", "flip", "503"])
def test_each_request_meets_a_fault(kind, site, front):
    places = [("GET", INPUT), ("PUT", UPLOAD), ("PUT", RECORD.rstrip("~"))]
    if kind not in ("cut", "flip"):
        places += [("MOVE", UPLOAD), ("MKCOL", "_srmflow"), ("PROPFIND", UPLOAD)]
    if kind == "flip":  # only a checksum could tell, and this server has none
        del places[0]
    faults = [Fault(kind, *place) for place in places[:: 3 if kind == "hang" else 1]]
    (site.folder / "in").write_text("input")
    flags = ("--in=in=in", "--client=native", *["--timeout=0.5"] * (kind == "hang"))
    python = {"SRMFLOW_PYTHON": str(tool("py39/bin/python"))}
    job = site.start(
        front(*faults).url(site.folder.name), f"grep -qx input in && {WRITE}", *flags, env=python
    )
    assert job.ends()["status"] == "done"
    assert all(fault.hit.locked() for fault in faults)
    assert site.stored() == {"in": b"input", **outputs_of(1)}
    assert site.is_done()
