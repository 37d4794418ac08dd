from dataclasses import replace
from pathlib import Path

import pytest

from srmflow.campaign.load import load_campaign
from srmflow.planning.access import opened
from srmflow.preflight.lifetime import need
from srmflow.runners.condor.checks import folders
from srmflow.tasks.surveying import survey

MOUNTS = r"""/dev/a / ext4 rw 0 0
AFS /cell afs rw 0 0
mds:/fs /big\040disk lustre rw 0 0
/dev/b /cell/ssd xfs rw 0 0
"""


def check(project, status=0):
    report = project.json("check", "--no-scheduler", status=status)
    assert report["ok"] == (status == 0)
    return report["checks"]


def amiss(checks):
    return {one["check"]: one["status"] for one in checks if one["status"] != "ok"}


def message(checks, name):
    return " ".join(one["message"] for one in checks if one["check"] == name)


def test_a_sound_site_passes_and_keeps_no_file(project, campaign, site):
    campaign(site, events='inputs = { eos = "tables/eos", "all/" = "tables/" }')
    site.put("tables/eos", b"1")
    checks = check(project)
    grid = {"client", "credential"} if site.url.startswith("srm") else set()
    assert {one["check"] for one in checks} == {
        "campaign",
        "write",
        "read",
        "checksum",
        "rename",
        "list",
        "inputs",
        *grid,
    }
    assert amiss(checks) == {}
    assert list(site.files()) == ["tables/eos"]


def test_a_site_without_rename_or_delete_is_a_warning(project, campaign, srm, grid):
    campaign(srm)
    grid.srm.configure(allow_rename=False, allow_delete=False)
    assert amiss(check(project)) == {"rename": "warning", "delete": "warning"}


def test_a_full_storage_fails(project, campaign, srm, grid):
    campaign(srm)
    grid.srm.configure(quota_bytes=10)
    checks = check(project, status=3)
    assert amiss(checks) == {"write": "failure"}
    assert "quota" in message(checks, "write")


def test_an_expired_proxy_and_a_missing_client_go_by_their_names(project, campaign, srm, grid):
    campaign(srm)
    project.env = {"X509_USER_PROXY": str(grid.pki.proxy(-60))}
    checks = check(project, status=3)
    assert amiss(checks) == {"credential": "failure"}
    assert "expired" in message(checks, "credential")
    project.env = {"SRMFLOW_GFAL2_PYTHON": "/bin/false"}
    assert amiss(check(project, status=3)) == {"client": "failure"}


def test_a_proxy_of_one_hour_does_not_last_for_events_of_eight(project, campaign, srm, grid):
    campaign(srm, events='max_runtime = "8h"')
    project.env = {"X509_USER_PROXY": str(grid.pki.proxy(voms_seconds=3500))}
    checks = check(project)
    assert amiss(checks) == {"credential": "warning"}
    assert "min left: max_runtime is 8 h" in message(checks, "credential")


def test_finished_events_tell_how_long_a_credential_must_last(project, campaign, local):
    campaign(local, 1, 'max_runtime = "70h"')
    project("run")
    loaded = load_campaign(project.folder / "srmflow.toml")
    with opened(loaded) as (store, workflow):
        seconds, why = need(loaded, store, survey(store, workflow))
    assert seconds == pytest.approx(3600 + project.json("export")["outputs"][0]["payload_seconds"])
    assert "tasks took" in why


@pytest.mark.parametrize(
    ("inputs", "expected", "words"),
    [
        ('eos = "tables/typo"', {"inputs": "failure"}, "tables/typo does not exist"),
        ('eos = "tables"', {"inputs": "failure"}, "is a folder"),
        ('eos = "typo/{event}"', {"inputs": "failure"}, "3 of 3 inputs"),
        ('eos = "tables/{event}"', {"inputs": "warning"}, "tables/2 does not exist"),
        ('eos = ["typo", "tables/0"]', {}, "none is missing"),
    ],
)
def test_missing_inputs(project, campaign, local, inputs, expected, words):
    campaign(local, events=f"inputs = {{ {inputs} }}")
    local.put("tables/0", b"0")
    local.put("tables/1", b"1")
    checks = check(project, status=2 * ("failure" in expected.values()))
    assert amiss(checks) == expected
    assert words in message(checks, "inputs")


def test_an_input_that_is_yet_to_be_made_or_no_longer_needed_is_not_missing(project, campaign, local):
    step = '[steps.sum]\nafter = ["events"]\ncommand = ["true"]\noutputs = { s = "s" }\n'
    campaign(local, 1, 'inputs = { eos = "eos" }', step + 'inputs = { a = "data/ev000.dat", "b/" = "data/" }')
    local.put("eos", b"1")
    assert amiss(check(project)) == {}
    project("run", "events")
    (local.folder / "eos").unlink()
    assert amiss(check(project)) == {}


def test_scripts_that_would_not_start_and_old_results(project, campaign, local):
    project.write("dos.sh", "#!/bin/sh\r\necho\r\n")
    project.write("plain.sh", "#!/bin/sh\n").chmod(0o644)
    project.write("module.py", "#!/usr/bin/python3\r\n").chmod(0o644)
    campaign(local, events='ship = ["dos.sh", "plain.sh", "module.py"]\nvalidate = ["python3", "module.py"]')
    local.put("data/ev000.dat", b"old")
    checks = check(project)
    assert amiss(checks) == {"scripts": "warning", "outputs": "warning"}
    said = message(checks, "scripts")
    assert "dos.sh has Windows (CRLF)" in said
    assert "plain.sh has no executable bit" in said
    assert "module.py" not in said


@pytest.mark.parametrize(
    ("folder", "words"),
    [
        ("/cell/me", "AFS"),
        ("/afs/example.org/me", "AFS"),
        ("/eos/user/m/me", "EOS"),
        ("/big disk/me", "Lustre"),
        ("/tmp/me", "/tmp gets"),
        ("/cell/ssd/me", ""),
    ],
)
def test_hazardous_submit_folders(project, campaign, local, folder, words):
    campaign(local)
    loaded = replace(load_campaign(project.folder / "srmflow.toml"), state_dir=Path(folder))
    assert [words in outcome.message for outcome in folders(loaded, MOUNTS)] == [True] * bool(words)


def test_job_files_on_afs(project, campaign, local):
    campaign(local, more='[condor]\ntransfer_input_files = "/data/a, /cell/b"')
    loaded = replace(load_campaign(project.folder / "srmflow.toml"), state_dir=Path("/data"))
    assert ["/cell/b is on AFS" in outcome.message for outcome in folders(loaded, MOUNTS)] == [True]


def test_a_machine_without_htcondor(project, campaign, local):
    campaign(local)
    project.env = {"PATH": "/nowhere"}
    assert "failure  scheduler   cannot start condor_q" in project("check", status=3).stdout


def test_submit_warns_and_stops(project, campaign, local, pool):
    project.env = pool.env
    project.write("dos.sh", "#!/bin/sh\r\n")
    campaign(local, events='ship = ["dos.sh"]\ninputs = { eos = "typo" }')
    said = project("submit", status=2).stderr
    assert "warning: " in said
    assert "CRLF" in said
    assert "typo does not exist" in said
    assert not list(project.folder.glob(".srmflow/*/plan-*"))
    assert local.files() == {}


def test_a_site_wrapper_that_is_not_there(project, campaign, local, pool):
    project.env = pool.env
    campaign(local, more='[submit]\ncommand = "condor_submit_lmem -q"')
    assert "condor_submit_lmem" in message(project.json("check", status=3)["checks"], "scheduler")
