"""Samples and their metrics, in `status`, the report and the breaker."""

import pytest
from selenium.webdriver.common.by import By
from support.campaigns import load, work
from support.troubles import failed, succeeded

from srmflow.monitoring.activity import Activity
from srmflow.monitoring.task_states import read_status
from srmflow.runners.policy import breaker

CAMPAIGN = """
name = "top"
storage = "store"

[events]
command = ["./job.sh", "{weight}"]
ship = ["job.sh"]
metrics = "m.json"
retries = 0
outputs = { out = "{sample}/{event}.dat" }

[samples.signal]
count = 3
values = { weight = 0.1 }

[samples.ttbar]
count = 4
values = { weight = 2 }
condor = { request_cpus = 8 }

[steps.table]
after = []
per = []
command = ["sh", "-c", "date > t"]
outputs = { t = "table" }
"""


@pytest.fixture
def top(project):
    project.write("srmflow.toml", CAMPAIGN.replace("[events]", '[events]\nafter = ["table"]'))
    project.write("job.sh", """#!/bin/sh\necho 1 > out; echo '{"n": 10, "<b>w": '$1} > m.json""")
    return project


def sums(project):
    return {one.name: one[1:4] for one in read_status(load(project), Activity(), 1).metrics}


def test_a_pilot_of_each_sample_is_summed_and_projected_by_sample(top, visit):
    said = top("run", "--pilot", 2).stdout
    assert "5 of 8 tasks done" in said
    assert "under [samples.ttbar.condor]" in said
    status = top.json("status")
    assert [(row["name"], row["window"], row["done"]) for row in status["rows"][1:]] == [
        ("events/signal", {"sample": "signal"}, 2),
        ("events/ttbar", {"sample": "ttbar"}, 2),
    ]
    assert [one["values"] for one in status["metrics"]] == [{"n": 20, "<b>w": 0.2}, {"n": 20, "<b>w": 4}]
    assert [row["projected_bytes"] for row in status["budget"]["rows"][1:]] == [6, 8]
    assert ["events/ttbar", "2", "20", "4"] in map(str.split, top("status").stdout.splitlines())
    page = visit(top.folder / top.json("report")["report"])
    assert [one.text for one in page.find_elements(By.CSS_SELECTOR, ".map h4")] == [
        "events/signal",
        "events/ttbar",
    ]
    assert "tasks sum of n sum of <b>w\nevents/signal 2 20 0.2" in page.find_element(By.ID, "metrics").text
    assert "events/ttbar" in page.find_element(By.ID, "budget").text


def test_a_record_is_read_once_and_counts_only_while_it_is_done(top, monkeypatch):
    work(top)
    cache = top.write(".srmflow/top/metrics.json", '{"torn')
    assert sums(top)["events/ttbar"] == (4, 4, {"n": 40, "<b>w": 8})
    top("redo", "events/ttbar/0")
    top.write("store/signal/3.dat", "1\n")
    top.edit("srmflow.toml", "count = 3", "count = 4")
    top("adopt", "--trust")
    assert sums(top)["events/signal"][:2] == (4, 3)
    monkeypatch.setattr(
        "srmflow.planning.reported.read_record", lambda *_: pytest.fail(f"{cache} was not used")
    )
    assert sums(top)["events/ttbar"] == (3, 3, {"n": 30, "<b>w": 6})


@pytest.mark.parametrize("command", ["run", "submit --wait"])
@pytest.mark.slow
def test_a_broken_sample_stops_only_itself(top, request, command):
    top.env = request.getfixturevalue("pool").env if command != "run" else {}
    top.edit("job.sh", "echo 1", "[ $1 = 2 ] || exit 1; echo 1")
    top.edit("srmflow.toml", "count = 3", "count = 30\nmax_jobs = 4")
    top.edit("srmflow.toml", "condor = { request_cpus = 8 }", "[submit]\nbreaker = 3")
    assert "Stopped starting the jobs of events/signal" in top(*command.split(), status=1).stderr
    status = top.json("status")
    signal, ttbar = status["rows"][1:]
    assert (signal["failed"] + signal["missing"], ttbar["done"]) == (30, 4)
    assert signal["missing"] > 15
    assert "events/signal" in status["stopped"]
    why = top.json("why", "events/signal")
    assert {failure["cause"] for failure in why["failures"]} == {"payload"}
    assert "the breaker stopped" in why["reasons"][0]["reason"]


@pytest.mark.parametrize(
    ("story", "cause", "all_series", "given_up", "stops"),
    [
        ("a a a", "payload", 5, "", "events/a"),
        ("a B a B a", "payload", 5, "", "events/a"),
        ("a a A a", "payload", 5, "", None),
        ("a a a b", "payload", 2, "a", None),
        ("a a a b b b", "payload", 2, "a", ""),
        ("a b c", "payload", 5, "", ""),
        ("a a a", "quota", 5, "", ""),
        ("a a a", "payload", 1, "", ""),
    ],
)
def test_the_breaker_stops_all_only_if_the_fault_is_shared(story, cause, all_series, given_up, stops):
    """A capital letter is a success of that sample."""
    results = [
        succeeded(f"{name.lower()}/{at}") if name.isupper() else failed(f"{name}/{at}", cause=cause)
        for at, name in enumerate(story.split())
    ]
    tripped = breaker.trip(results, [], 3, all_series, [f"events/{name}" for name in given_up])
    assert (tripped and tripped.series) == stops
