"""urls, fetch, export and exclude."""

import csv
import io
import json
import zlib
from pathlib import Path

import pytest

from srmflow.campaign.load import load_campaign
from srmflow.errors import UsageError
from srmflow.planning.access import opened
from srmflow.results import fetch
from srmflow.results.export import csv_lines, rows
from srmflow.results.outputs import FinishedOutput, finished
from srmflow.storage.clock import Clock

SUM = """
[steps.sum]
after = ["events"]
command = ["sh", "-c", "cat $(cat $0) > sum.txt", "{inputs}"]
outputs = { "sum.txt" = "sum.txt" }
"""
BATCHES = 'batch = 2\nmerge = ["sh", "-c", "cat $(cat $0) > sum.txt", "{inputs}"]'


def statuses(report):
    return {Path(one["local"]).name: one["status"] for one in report["files"]}


def test_finished_outputs_leave_out_batches_and_what_is_unfinished(project, campaign, local):
    campaign(local, more=SUM + BATCHES)
    project("run", "-j", "2")
    with opened(load_campaign(project.folder / "srmflow.toml")) as site:
        assert [one.task for one in finished(*site).outputs()] == ["events/0", "events/1", "events/2", "sum"]
        local.put("data/ev002.dat", b"ev")
        url, checksum = f"{local.url}/data/ev001.dat", format(zlib.adler32(b"event 1\n"), "08x")
        assert list(finished(*site, ["1-2"]).outputs()) == [
            FinishedOutput("events/1", "out.dat", "data/ev001.dat", url, 8, checksum, 2, {})
        ]


@pytest.mark.slow
def test_a_whole_result_is_given_though_what_it_was_made_from_is_lost(project, campaign, local):
    campaign(local, more=SUM + BATCHES)
    project("run", "-j", "2")
    (local.folder / "data/ev001.dat").unlink()
    for status in (1, 0):
        assert {"events/1", "sum"} < set(project.missing())
        ended = project("urls", "sum", "events/1")
        assert ended.stdout.split() == [f"{local.url}/sum.txt"]
        assert "whole, but made from files that are lost since: sum" in ended.stderr
        project("audit", "--repair", status=status)
    project.edit("srmflow.toml", 'after = ["events"]', 'after = ["events"]\nstderr = "log"')
    assert project("urls", "sum").stdout == ""


def test_urls(project, campaign, local):
    campaign(local, more='"out.*" = { to = "all/{event}/", optional = true }')
    project("run", "0-1")
    ended = project("urls", "--name", "data/*")
    assert ended.stdout.split() == [f"{local.url}/data/ev00{n}.dat" for n in (0, 1)]
    assert "left out 1 missing task: events/2" in ended.stderr
    assert project.json("urls", "0", "--via", "xroot://se.example.org/store/")["urls"] == [
        "root://se.example.org//store/data/ev000.dat",
        "root://se.example.org//store/all/0/out.dat",
    ]
    assert "no output matches --name" in project("urls", "--name", "*.root").stderr


@pytest.mark.parametrize("renames", [True, False])
def test_results_over_srm(project, campaign, srm, grid, renames):
    grid.srm.configure(allow_rename=renames, allow_delete=renames)
    campaign(srm, 2)
    project("exclude", "0", "--reason", "trial")
    project("run")
    assert project("exclude", "--list").stdout == "events/0: trial\n"
    (url,) = project("urls").stdout.split()
    assert (srm.folder / url.removeprefix(f"{srm.url}/")).read_text() == "event 1\n"
    assert url.endswith("/ev001.dat") == renames
    assert [row["url"] for row in project.json("export")["outputs"]] == [url]
    project("fetch")
    assert (project.folder / "fetched/data/ev001.dat").read_text() == "event 1\n"


def test_fetch_resumes_and_keeps_the_users_files(project, campaign, local):
    campaign(local, more=SUM)
    project("run", "-j", "2")
    assert "4 files to fetch" in project("fetch", "--dry-run").stdout
    assert not (project.folder / "fetched").exists()
    assert statuses(project.json("fetch", "sum", "0")) == {"ev000.dat": "fetched", "sum.txt": "fetched"}
    mine = project.write("fetched/data/ev001.dat", "my edit\n")

    found = statuses(project.json("fetch", "events", status=1))

    assert found == {"ev000.dat": "present", "ev001.dat": "conflict", "ev002.dat": "fetched"}
    assert mine.read_text() == "my edit\n"
    project("fetch", "--set-aside")
    assert mine.read_text() == "event 1\n"
    kept = sorted(path.read_text() for path in mine.parent.iterdir())
    assert kept == ["event 0\n", "event 1\n", "event 2\n", "my edit\n"]
    assert "the storage itself" in project("fetch", "--to", local.folder, "--set-aside", status=2).stderr
    assert "is not a folder" in project("fetch", "--to", mine, status=2).stderr


def test_fetch_refuses_changed_bytes_and_too_much(project, campaign, local, tmp_path, monkeypatch):
    campaign(local, 2)
    project("run")
    local.put("data/ev000.dat", b"event X\n")
    monkeypatch.setattr(Clock, "sleep", lambda self, seconds: None)
    folder = tmp_path / "here"
    with opened(load_campaign(project.folder / "srmflow.toml")) as (store, workflow):
        plan = fetch.compare(store, list(finished(store, workflow).outputs()), folder)
        assert [one.status for one in fetch.download(store, plan, folder)] == ["failed", "fetched"]
        huge = FinishedOutput("events/0", "a", "a", "/a", 1 << 60, "00000001", None, {})
        with pytest.raises(UsageError, match="has room for"):
            fetch.download(store, fetch.compare(store, [huge], folder), folder)
    assert [path.name for path in (folder / "data").iterdir()] == ["ev001.dat"]


def test_export_keeps_text_as_text(project, campaign, local):
    labels = ["=cmd()", "@SUM(1)", "-2+3", 'say "a,b"', "x;=1+1", "-1.5"]
    with (project.folder / "rows.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("id", "label"), *enumerate(labels)])
    campaign(local, None, 'table = "rows.csv"\nbundle = 6')
    project("run")

    text = project("export").stdout

    cells = [row["values.label"] for row in csv.DictReader(io.StringIO(text))]
    assert cells == ["'=cmd()", "'@SUM(1)", "'-2+3", 'say "a,b"', "x;=1+1", "-1.5"]
    table = list(map(json.loads, project("export", "--format", "jsonl").stdout.splitlines()))
    assert [row["values"]["label"] for row in table] == labels
    assert [(row["event"], row["seed"], row["size"]) for row in table] == [(n, n + 1, 8) for n in range(6)]


def test_export_keeps_a_newline_in_its_cell(project, campaign, local):
    campaign(local, 1)
    project("run")
    with opened(load_campaign(project.folder / "srmflow.toml")) as site:
        found = finished(*site)
        lines = csv_lines(found, [{**row, "host": "a\n=cmd()"} for row in rows(found)])
        assert [row["host"] for row in csv.DictReader(io.StringIO("\n".join(lines)))] == ["a\n=cmd()"]


def test_an_exclusion_is_on_record_and_reversible(project, campaign, local):
    campaign(local, more=SUM)
    reason = 'diverges\n\x1b[2J"twice"'
    assert project.json("exclude", "1", "--reason", reason) == {"changed": ["events/1"]}
    assert project.json("exclude", "1", "--reason", "again") == {"changed": []}
    assert project.json("exclude", "--list") == {"excluded": [{"task": "events/1", "reason": reason}]}
    assert project("exclude", "--list").stdout == 'events/1: diverges \\x1b[2J"twice"\n'
    project("run")
    assert (local.folder / "sum.txt").read_text() == "event 0\nevent 2\n"
    assert project.json("exclude", "--undo", "events") == {"changed": ["events/1"]}
    assert project.missing() == ["events/1", "sum"]
    project("exclude", "0", "--reason", "second thoughts")
    assert project.json("urls")["urls"] == [f"{local.url}/data/ev002.dat"]
    assert (local.folder / "data/ev000.dat").exists()


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["1"], "needs a reason"),
        (["--reason", "x"], "no task is named"),
        (["1", "9", "--reason", "x"], "no task '9'"),
    ],
)
def test_a_bad_exclusion_writes_nothing(project, campaign, local, arguments, complaint):
    campaign(local)
    assert complaint in project("exclude", *arguments, status=2).stderr
    assert not local.folder.exists()
