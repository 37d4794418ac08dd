"""The worker's main job on every kind of storage, and what it costs there."""

import re
import subprocess
import zipfile
import zlib

import pytest
from support.expect import REMOTE
from support.workers import RECORD, WRITE, outputs_of
from testgrid import PROTOCOLS
from testgrid.tools import tool


@pytest.mark.parametrize("protocol", ["folder", *PROTOCOLS])
def test_stage_in_run_store_and_skip(protocol, site):
    (site.folder / "tables/deep").mkdir(parents=True)
    (site.folder / "tables/deep/x y").write_text("1\n")
    (site.folder / "tables/eos").write_text("2\n")
    flags = ("--in=eos=tables/eos", "--in=all/=tables/", "--out=c=new/sub folder/c 100%", "--seed=7")
    script = f"{WRITE}; cat 'all/deep/x y' eos >c"

    result = site.start(protocol, script, *flags).ends()
    assert (result["status"], result["bytes_in"], result["bytes_out"]) == ("done", 6, 20)
    assert site.stored() == outputs_of(1)
    assert (site.folder / "new/sub folder/c 100%").read_text() == "1\n2\n"
    assert not list(site.folder.rglob(".*"))
    [record] = site.records()
    assert record["seed"] == 7
    for file in record["files"]:
        assert file["adler32"] == f"{zlib.adler32((site.folder / file['path']).read_bytes()):08x}"

    again = site.start(protocol, script, *flags)
    assert again.ends()["status"] == "skipped"
    assert site.runs == 1
    assert [path.name for path in again.folder.iterdir()] == ["srmflow-result.json"]


@pytest.mark.parametrize("protocol", REMOTE)
def test_files_in_the_way_are_set_aside(protocol, site):
    (site.folder / "a").touch()
    (site.folder / "b").write_text("run 0")
    assert not site.is_done()
    site.start(protocol).ends()
    assert site.stored() == outputs_of(1)
    assert [path.read_text() for path in site.hidden("aside")] == ["", "run 0"]


def test_finding_an_event_done_costs_the_same_in_any_campaign(site):
    arguments = ("srm", f"{WRITE}; echo c >c")
    site.start(*arguments, outputs="abc").ends()
    [record] = site.folder.glob("_srmflow/events/_0/*")
    costs = []
    for others in (range(0), range(2, 5000)):
        for event in others:
            shard = site.folder / f"_srmflow/events/_{event - event % 250}"
            shard.mkdir(exist_ok=True)
            (shard / f"{event}{record.name[1:]}").hardlink_to(record)
            (site.folder / f"a{event}").hardlink_to(record)
        site.grid.srm.reset()
        assert site.start(*arguments, outputs="abc").ends()["status"] == "skipped"
        costs.append(site.grid.srm.calls())
    assert costs == [{"Ls": 5}, {"Ls": 5}]


def test_large_outputs_are_read_once_travel_together_and_need_little_memory(site):
    site.grid.srm.configure(latency=0.3)
    site.grid.srm.inject("PrepareToPut", fault="hang", path=RECORD)
    job = site.start("srm", "truncate -s 250000000 a b c", outputs="abc").until(site.grid.srm.hung)

    def total(file, field):
        texts = [(process / file).read_text() for process in job.processes()]
        return sum(int(re.search(rf"{field}:\s*(\d+)", text)[1]) for text in texts)

    assert len(job.processes()) == 2
    assert total("io", "rchar") < 2.05 * 750e6  # once for the checksum, and once to send them
    assert total("status", "VmHWM") * 1024 < 120e6
    assert site.grid.srm.peak_uploads() == 3


def test_transfers_can_be_capped(site):
    site.grid.srm.configure(latency=0.02)
    site.start("srm", "echo x | tee a b c d", "--streams=1", outputs="abcd").ends()
    assert site.grid.srm.peak_uploads() == 1


def test_python_3_9_with_nothing_installed_and_gfal2_in_another(site):
    python = tool("py39/bin/python")
    for module in ("srmflow", "tenacity", "gfal2"):
        assert subprocess.run([python, "-I", "-c", f"import {module}"], capture_output=True).returncode
    site.grid.srm.inject("PutDone", fault="corrupt")  # a retry needs tenacity
    job = site.start("srm", "readlink /proc/$PPID/exe >a; echo b >b", env={"SRMFLOW_PYTHON": str(python)})
    assert job.ends()["storage_retries"] >= 1
    assert site.stored()["a"].decode().strip() == str(python.resolve())


def test_the_bundle_holds_nothing_of_the_submit_side_and_needs_nothing_else(bundle):
    names = zipfile.ZipFile(bundle).namelist()
    modules = [name[:-3].replace("/", ".") for name in names if re.fullmatch(r"srmflow/.*\.py", name)]
    layers = {module.split(".")[1] for module in modules}
    assert layers == {"__init__", "errors", "version", "storage", "manifest", "tasks", "worker"}
    modules = [module for module in modules if not module.endswith(".calls")]  # these run in a child
    program = f"import sys; sys.path.insert(0, sys.argv[1]); import tenacity, {', '.join(modules)}"
    subprocess.run([tool("py39/bin/python"), "-I", "-S", "-c", program, bundle], check=True)


def test_the_environments_of_gfal2_and_the_payload_stay_apart(site, tmp_path):
    (tmp_path / "setup.sh").write_text(f'export GRID=yes; echo "${{PYTHONHOME:-none}}" >{tmp_path}/seen')
    env = {"PYTHONHOME": "/mine", "LD_LIBRARY_PATH": "/my/lib", "SRMFLOW_GFAL2_SETUP": f"{tmp_path}/setup.sh"}
    script = 'echo "$PYTHONHOME $LD_LIBRARY_PATH ${GRID:-no}" >a; env | grep -c ^XRD_ >b; true'
    site.start("srm", script, env=env).ends()
    assert site.stored() == {"a": b"/mine /my/lib no\n", "b": b"0\n"}
    assert (tmp_path / "seen").read_text() == "none\n"


def test_a_client_that_cannot_start_is_the_machines_fault(site):
    result = site.start("srm", env={"SRMFLOW_GFAL2_PYTHON": str(tool("py39/bin/python"))}).ends(40)
    assert (result["cause"], site.runs) == ("client", 0)
    assert "No module named 'gfal2'" in result["message"]


def test_a_url_pasted_from_a_shell_script(site):
    site.start(site.url("srm").replace("?SFN=", r"\?SFN=")).ends()
    assert site.stored() == outputs_of(1)
