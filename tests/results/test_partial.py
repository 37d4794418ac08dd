"""A partial or stale result says so wherever it goes."""

import csv

import pytest
from support.campaigns import minimal, work

import srmflow

JOIN = 'command = ["sh", "-c", "xargs cat < {inputs} > out"]'
STEPS = f"""
matrix = {{ window = ["a", "b"] }}
[steps.merge]
after = ["events"]
per = ["window"]
min_complete = "75%"
{JOIN}
outputs = {{ out = "{{window}}/merged.root" }}
[steps.plot]
after = ["merge"]
per = []
{JOIN}
outputs = {{ out = "plot" }}
"""


@pytest.fixture
def campaign(project):
    """The event a/3 has not run."""
    minimal(project, STEPS, count=4, outputs='{ out = "{window}/{event}.root" }')
    campaign = srmflow.load_campaign(project.folder / "srmflow.toml")
    work(project, *(task for task in campaign.plan().missing if task != "events/a/3"))
    return campaign


def test_each_command_says_how_many_events_a_step_has(project, campaign):
    gaps = [
        {"task": "merge/a", "used": 3, "total": 4, "excluded": 0, "of": "events"},
        {"task": "plot", "used": 7, "total": 8, "excluded": 0, "of": "events"},
    ]
    steps = ("merge", "plot")
    for result in (campaign.fetch(*steps, to=project.folder), campaign.urls(*steps), campaign.export(*steps)):
        assert (result.to_json()["partial"], result.exit_status) == (gaps, 0)
        assert result.warnings == ["merge/a was made from 3 of 4 events", "plot was made from 7 of 8 events"]
    status = campaign.status()
    assert status.to_json()["partial"] == gaps
    assert "merge/a was made from 3 of 4 events." in str(status)
    table = csv.DictReader(project("export", *steps).stdout.splitlines())
    assert [row["partial"] for row in table] == ["3 of 4 events", "", "7 of 8 events"]
    campaign.run()
    assert (campaign.urls().partial, campaign.urls().warnings) == ([], [])


def test_an_excluded_event_is_a_gap_too(campaign):
    campaign.exclude("events/a/3", reason="it diverges")
    assert [one.partial for one in campaign.outputs("merge/a")] == ["3 of 4 events (1 excluded)"]


def test_a_step_is_whole_although_an_event_is_lost_since(project, campaign):
    campaign.run()
    (project.folder / "store/b/0.root").unlink()
    assert campaign.urls("plot").partial == []


def test_a_fileset_says_what_it_lacks_and_what_is_stale(project, campaign):
    def doubts(step):
        datasets = campaign.urls(step, format="coffea").fileset.values()
        return [
            [one["metadata"].get(key) for key in ("srmflow_partial", "srmflow_stale")] for one in datasets
        ]

    assert doubts("events") == doubts("merge") == [["3 of 4 events", None], [None, None]]
    project.edit("srmflow.toml", "echo {event}", "echo {event}0")
    assert doubts("events") == [["3 of 4 events", 3], [None, 4]]
    assert campaign.urls("plot").stale == campaign.fetch("plot", to=project.folder).stale == ["plot"]


def test_fetch_exits_with_0_only_if_it_has_all_that_was_asked_for(project, campaign):
    campaign.run()
    project("fetch", "plot")
    campaign.drop("events/b/0", yes=True)
    statuses = [
        campaign.fetch(*tasks, names=names, to=project.folder / "fetched").exit_status
        for tasks, names in ([(), ()], [["events/b"], ()], [["plot"], "*.pdf"])
    ]
    assert statuses == [0, 1, 1]
    campaign.redo("plot")
    assert "is from an earlier fetch" in project("fetch", "plot", status=1).stderr
