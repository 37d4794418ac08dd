import random
import signal
import subprocess
import sys

import pytest

from srmflow.maintenance.adoption.candidates import usual_sizes

VALIDATE = 'validate = ["grep", "-q", "END", "out.dat"]'
EMPTY, TRUNCATED, ABSENT = range(10, 15), range(200, 205), range(495, 500)


def old_files(site, count, size=lambda: 2000):
    for event in range(count):
        site.put(f"data/ev{event:03d}.dat", b"x" * size() + b"\nEND\n")


def kinds(report):
    return {flaw["task"]: flaw["kind"] for flaw in report["left_out"]}


@pytest.mark.parametrize("evidence", [[], ["--trust"]], ids=["validate", "trust"])
@pytest.mark.slow
def test_485_of_500_are_adopted(project, campaign, local, evidence):
    chance = random.Random(5)
    campaign(local, 500, "" if evidence else VALIDATE)
    old_files(local, 500, lambda: int(chance.gauss(4000, 200)))
    for event in (*EMPTY, *TRUNCATED, *ABSENT):
        path = local.folder / f"data/ev{event:03d}.dat"
        path.write_bytes(path.read_bytes()[: 2400 * (event in TRUNCATED)])
        if event in ABSENT:
            path.unlink()
    before = local.files()

    report = project.json("adopt", *evidence)

    assert (len(report["adopted"]), report["matched"], report["total"]) == (485, 495, 500)
    assert kinds(report) == {
        f"events/{n}": "empty" if n in EMPTY else "outlier" for n in (*EMPTY, *TRUNCATED)
    }
    assert project.missing() == [f"events/{n}" for n in (*EMPTY, *TRUNCATED, *ABSENT)]
    assert before.items() <= local.files().items()
    again = project.json("adopt", *evidence)
    assert (again["adopted"], again["recorded"], kinds(again)) == ([], 485, kinds(report))


def test_validate_catches_what_sizes_cannot(project, campaign, site):
    project.write("check.sh", '#!/bin/sh\ngrep -qf mark "$1" || { echo "no end in event $2" >&2; exit 7; }\n')
    events = (
        'validate = ["./check.sh", "out.dat", "{event}"]\nship = ["check.sh"]\ninputs = { mark = "mark" }'
    )
    campaign(site, 3, events)
    old_files(site, 3)
    site.put("mark", b"END\nevent\n")
    site.put("data/ev001.dat", b"x" * 2005)

    report = project.json("adopt")

    assert report["adopted"] == ["events/0", "events/2"]
    assert report["left_out"][0]["detail"] == "validate exited with status 7: no end in event 1"
    rows = project.json("export")["outputs"]
    assert [(row["seed"], row["adopted"], row["stale"]) for row in rows] == [(None, "validate", False)] * 2
    project("run")
    project("audit", "--level", "read")


def test_trust_takes_the_servers_checksums_and_moves_no_data(project, campaign, srm, grid):
    campaign(srm)
    old_files(srm, 3)
    grid.srm.inject("PrepareToGet", fault="SRM_AUTHORIZATION_FAILURE", path="data/ev", times=None)
    assert len(project.json("adopt", "--trust")["adopted"]) == 3
    assert not grid.srm.injected()
    project("audit")


@pytest.mark.parametrize(
    ("events", "complaint"),
    [
        ("", "no `validate` command"),
        ('validate = ["test", "{seed}"]', "{seed}, which is not known"),
        ('validate = ["no-such-program"]', "cannot start the validate command"),
    ],
)
def test_without_evidence_nothing_is_recorded(project, campaign, local, events, complaint):
    campaign(local, events=events)
    old_files(local, 3)
    said = project("adopt", status=2).stderr
    assert complaint in said
    assert "--trust" in said
    assert not (local.folder / "_srmflow/events").exists()


def test_a_dry_run_judges_and_writes_nothing(project, campaign, local):
    campaign(local, events=VALIDATE)
    old_files(local, 3)
    local.put("data/ev002.dat", b"x" * 2005)
    before = local.files()
    assert "2 would be adopted, 1 left out (1 invalid)" in project("adopt", "--dry-run").stdout
    assert local.files() == before


def test_a_retired_or_excluded_event_is_never_revived(project, campaign, local):
    campaign(local)
    old_files(local, 3)
    project("exclude", "2", "--reason", "bad run")
    assert project.json("adopt", "--trust")["adopted"] == ["events/0", "events/1"]
    project("redo", "events/1")
    assert project.json("adopt", "--trust")["adopted"] == []
    assert project.missing() == ["events/1"]


def test_a_killed_adoption_resumes(project, campaign, local, tmp_path):
    stop = f'if [ "$1" = 4 ] && mkdir {tmp_path}/once; then kill -KILL $PPID; fi'
    project.write("check.sh", f"#!/bin/sh\n{stop}\n")
    campaign(local, 8, 'validate = ["./check.sh", "{event}"]\nship = ["check.sh"]')
    old_files(local, 8)
    command = [sys.executable, "-m", "srmflow", "adopt", "--connections", "1"]
    assert subprocess.run(command, cwd=project.folder).returncode == -signal.SIGKILL
    assert project.json("adopt")["adopted"] == [f"events/{n}" for n in range(4, 8)]
    assert project.missing() == []


def test_a_result_that_a_job_stores_meanwhile_keeps_its_own_record(project, campaign, local, tmp_path):
    rival = f"cd {project.folder} && {sys.executable} -m srmflow run --set-aside"
    project.write("check.sh", f"#!/bin/sh\nif mkdir {tmp_path}/once; then {rival}; fi\n")
    campaign(local, 1, 'validate = ["./check.sh"]\nship = ["check.sh"]')
    old_files(local, 1)
    assert kinds(project.json("adopt")) == {"events/0": "recorded"}
    assert [row["seed"] is None for row in project.json("export")["outputs"]] == [False]


def test_several_outputs_folders_and_optional_files(project, campaign, local):
    more = (
        '"plots/" = "plots/{event}/"\n"jets" = { to = "jets/{event}", optional = true, allow_empty = true }'
    )
    campaign(local, more=more)
    old_files(local, 3)
    for path in ("plots/0/a.png", "plots/0/deep/b.png", "plots/1/a.png"):
        local.put(path, b"picture")
    local.put("jets/1", b"")
    assert kinds(project.json("adopt", "--trust")) == {"events/2": "incomplete"}
    assert project.missing() == ["events/2"]
    names = [row["name"] for row in project.json("export", "0")["outputs"]]
    assert names == ["out.dat", "plots/a.png", "plots/deep/b.png"]


def test_an_outlier_can_be_kept(project, campaign, local):
    campaign(local, 6)
    old_files(local, 6)
    local.put("data/ev003.dat", b"x" * 9000)
    assert "--keep-outliers" in project("adopt", "--trust").stderr
    assert project.json("adopt", "--trust", "--keep-outliers")["adopted"] == ["events/3"]


def test_files_in_other_folders_are_pointed_out(project, campaign, site):
    campaign(site, 2500)
    site.put("README", b"old production")
    site.put("run1/data/ev7.dat", b"old")
    ended = project("adopt", "--trust", status=1)
    assert "0 of 2,500 matched" in ended.stdout
    assert f"{site.url}/data/ev000.dat" in ended.stderr
    assert f"{site.url}/run1/data/ev7.dat" in ended.stderr
    assert not (site.folder / "_srmflow").exists()


def test_a_mistyped_root_is_pointed_out_and_not_created(project, campaign, local):
    campaign(local)
    old_files(local, 3)
    project.edit("srmflow.toml", "/store", "/stoer")
    assert project.json("adopt", "--trust", status=1)["found"] == f"{local.url}/data/ev000.dat"
    assert not local.folder.with_name("stoer").exists()


@pytest.mark.parametrize(
    ("sizes", "outlier"),
    [
        ([10**6] * 100, 950_000),
        (range(800_000, 1_200_000, 1000), 500_000),
        ([len(f"event {n}\n") for n in range(500)], 4),
        ([int(1e6 * 1.02**n) for n in range(200)], 100),
    ],
    ids=["equal", "spread", "short-texts", "fiftyfold"],
)
def test_usual_sizes_hold_the_sample_and_not_its_truncations(sizes, outlier):
    band = usual_sizes([*sizes, *[outlier] * 3])
    assert outlier < band.low <= min(sizes) <= max(sizes) <= band.high
