"""What `urls --format coffea`, `export`, `fetch` and the API say of samples, metrics and inputs."""

import csv
import io
import json
import os

import pytest
from support.campaigns import load, minimal, work
from support.project import Project

import srmflow
from srmflow.planning.prepare import prepare

CAMPAIGN = """
name = "top"
storage = "store"

[events]
seed_base = 0
inputs = { card = "card" }
command = ["sh", "-c", "echo {event} | tee nt.root > log; echo '{{\\"sumw\\": {seed}.5}}' > m.json"]
metrics = "m.json"
outputs = { "nt.root" = "{sample}/nt{event}.root", log = "{sample}/{event}.log" }

[samples.signal]
count = 3
values = { xsec = 0.1, year = 2018, run = "007", treename = "mini" }

[samples.ttbar]
count = 1
values = { xsec = 831.76 }

[steps.skim]
after = ["events"]
use = ["nt.root"]
per = ["event"]
command = ["sh", "-c", "cp {input} skim.root; mkdir -p tool/empty; cp /bin/true tool"]
outputs = { "skim.root" = "{sample}/skim{event}.root", "tool/" = "{sample}/tool{event}/" }
"""


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("samples"))
    project.write("srmflow.toml", CAMPAIGN)
    project.write("store/card", "card")
    prepare(load(project), lambda store, state: None)
    work(
        project,
        *(f"{step}/{task}" for step in ("events", "skim") for task in ("signal/0", "signal/1", "ttbar/0")),
    )
    return project


def test_a_fileset_has_each_samples_values_and_the_sums_of_what_it_lists(made):
    door = "root://se.example.org//top"
    ended = made("urls", "events", "--format", "coffea", "--via", door)
    assert "left out 1 missing task" in ended.stderr
    partial = {"srmflow_partial": "2 of 3 events"}
    assert (fileset := json.loads(ended.stdout)) == {
        "signal": {
            "files": {f"{door}/signal/nt0.root": "mini", f"{door}/signal/nt1.root": "mini"},
            "metadata": {"sample": "signal", "xsec": 0.1, "year": 2018, "run": "007", "sumw": 4.0} | partial,
        },
        "ttbar": {
            "files": {f"{door}/ttbar/nt0.root": "Events"},
            "metadata": {"sample": "ttbar", "xsec": 831.76, "sumw": 4.5},
        },
    }
    ended = made("urls", "events/ttbar", "--format", "coffea", "--via", "davs://se.example.org/top")
    assert list(json.loads(ended.stdout)["ttbar"]["files"]) == ["https://se.example.org/top/ttbar/nt0.root"]
    assert "root:// door" in ended.stderr
    ended = made("urls", "events/ttbar", "--format", "coffea", "--via", "s3://objects.example.org/b/top")
    assert list(json.loads(ended.stdout)["ttbar"]["files"]) == ["s3://b/top/ttbar/nt0.root"]
    skims = json.loads(made("urls", "skim", "--format", "coffea", "--tree", "t").stdout)
    assert skims["ttbar"]["files"] == {str(made.folder / "store/ttbar/skim0.root"): "t"}
    assert skims["signal"]["metadata"] == fileset["signal"]["metadata"]
    for choice in ((), ("events", "--name", "*")):
        assert "twice" in made("urls", *choice, "--format", "coffea", status=2).stderr


@pytest.mark.parametrize("output", ['"a.root" = { to = "ev{event}/a.root"', '"*.root" = { to = "ev{event}/"'])
def test_a_fileset_sums_no_task_whose_file_is_dropped_or_not_picked(project, output):
    """Event 3 keeps nothing, as a skim may, and so its weight counts."""
    project.write(
        "job.sh",
        """
        #!/bin/sh
        echo '{"sumw": 100}' | tee m.json > other.root.log
        [ "$1" = 3 ] || echo events > a.root
        """,
    )
    outputs = f'{{ {output}, optional = true }}, "other.root.log" = "{{event}}.log" }}'
    more = 'ship = ["job.sh"]\nmetrics = "m.json"'
    file = minimal(project, more, count=4, command='["./job.sh", "{event}"]', outputs=outputs)
    campaign = srmflow.load_campaign(file)
    work(project)

    def listed(*names):
        dataset = campaign.urls(names=names, format="coffea").fileset["test"]
        return len(dataset["files"]), dataset["metadata"]

    assert listed() == (3, {"sumw": 400})
    assert listed("ev[01]/a.root") == (2, {"sumw": 300, "srmflow_partial": "3 of 4 events"})
    campaign.drop("events/0-1", yes=True)
    assert listed() == (1, {"sumw": 200, "srmflow_partial": "2 of 4 events"})


def test_export_and_the_api_give_metrics_and_inputs(made):
    (row,) = made.json("export", "events/ttbar", "--name", "log")["outputs"]
    card = {"name": "card", "url": str(made.folder / "store/card"), "size": 4, "checksum": "03fb019b"}
    assert (row["metrics"], row["inputs"]) == ({"sumw": 4.5}, [card])
    table = list(csv.DictReader(io.StringIO(made("export", "events/ttbar").stdout)))
    assert (table[0]["values.xsec"], table[0]["metrics.sumw"]) == ("831.76", "4.5")
    skim = next(srmflow.open_storage(made.folder / "store").outputs("skim/ttbar"))
    assert [one["url"] for one in skim.inputs] == [str(made.folder / "store/ttbar/nt0.root")]


def test_fetch_restores_programs_and_empty_folders(made, tmp_path):
    made("fetch", "skim/ttbar", "--to", tmp_path)
    assert os.access(tmp_path / "ttbar/tool0/true", os.X_OK)
    assert not os.access(tmp_path / "ttbar/skim0.root", os.X_OK)
    assert (tmp_path / "ttbar/tool0/empty").is_dir()


def test_a_campaign_follows_another_by_its_storage_and_is_read_without_it(made, project, tmp_path):
    srmflow.load_campaign(made.folder / "srmflow.toml").copy(upstream := tmp_path / "upstream")
    files = f'files = {{ storage = "{upstream}", tasks = "events", name = "*.root" }}'
    minimal(project, files, count="", command='["cp", "{input}", "out"]')
    project("run")
    upstream.rename(tmp_path / "gone")
    reader = srmflow.open_storage(project.folder / "store")
    assert (reader.plan().done, reader.plan().stale) == (3, ())
    assert "no campaign is described" in project("plan", "--missing", status=2).stderr


def test_the_api_drops(project):
    campaign = srmflow.load_campaign(minimal(project))
    work(project)
    assert campaign.drop("0-1", names="out").size == 4
    assert len(list(campaign.outputs())) == 3
    assert campaign.drop("0", "1", yes=True).tasks == ("events/0", "events/1")
    assert ([one.task for one in campaign.outputs()], campaign.plan().missing) == (["events/2"], ())
