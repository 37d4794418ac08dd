from pathlib import Path

import pytest
from support.troubles import NOON, failed, step, succeeded, write_campaign

from srmflow.campaign.load import load_campaign
from srmflow.monitoring import progress
from srmflow.monitoring.activity import Activity, observe
from srmflow.monitoring.task_states import read_status
from srmflow.monitoring.watch import carried_on
from srmflow.runners import journal
from srmflow.runners.base import Round
from srmflow.runners.tape import recall

LIVE = [Round("htcondor", "7", "cluster 7")]


def test_counts_by_step_and_window_without_a_scheduler(troubled):
    answer = troubled.json("status")
    assert [(row["name"], row["done"], row["failed"], row["missing"]) for row in answer["rows"]] == [
        ("events/near", 1, 4, 0),
        ("events/far", 5, 0, 0),
        ("flow/near", 0, 0, 1),
        ("flow/far", 1, 0, 0),
    ]
    assert (answer["rows"][2]["step"], answer["rows"][2]["window"]) == ("flow", {"c": "near"})
    assert [answer[name] for name in ("total", "done", "running", "idle", "held")] == [12, 7, 0, 0, 0]
    assert answer["per_hour"] > 0
    assert answer["seconds_left"] is None


def test_a_campaign_that_was_never_submitted_needs_no_scheduler_and_a_watch_ends(troubled):
    ended = troubled("status", "--watch")
    rows = [line.split() for line in ended.stdout.splitlines()]
    assert rows[2] == ["done", "running", "idle", "held", "failed", "missing", "total"]
    assert ["all", "7", "0", "0", "0", "4", "1", "12"] in rows
    assert ended.stderr == ""


def test_once_it_was_submitted_the_table_says_what_it_cannot_know(project):
    write_campaign(project, 2)
    Path(project.json("plan")["dag"] + ".dagman.log").touch()
    ended = project("status")
    assert ["events", "0", "?", "?", "?", "0", "2", "2"] in map(str.split, ended.stdout.splitlines())
    assert "The scheduler did not answer" in ended.stderr
    assert project.json("status")["running"] is None


def test_stale_excluded_lost_and_waiting(project):
    write_campaign(project, 5)
    project("run", "-j", 2, "0-2")
    project("exclude", "events/3", "--reason", "diverges")
    project.edit("sim.sh", "echo", "echo new")
    (project.folder / "store/2.dat").unlink()
    recall.note_waiting(next(project.folder.glob(".srmflow/toy/plan-*")), ["events/4"])
    answer = project.json("status")
    assert [answer[name] for name in ("done", "stale", "excluded", "missing", "waiting")] == [2, 2, 1, 1, 1]
    reasons = {one["tasks"][0]: one["reason"] for one in project.json("why", "events")["reasons"]}
    assert "older code" in reasons["events/0"]
    assert "no longer match its record" in reasons["events/2"]
    assert "tape" in reasons["events/4"]


def test_many_windows_are_summed_by_step_in_the_table_only(project):
    write_campaign(project, 2, events=f"matrix = {{ c = {list(range(80))} }}", rest=step(to="{c}/f"))
    assert len(project("status").stdout.splitlines()) < 12
    assert len(project.json("status")["rows"]) == 160


def steady(numbers, every):
    return [succeeded(n, started=NOON + n * every, ended=NOON + (n + 1) * every) for n in numbers]


@pytest.mark.parametrize("every", [1, 60, 8 * 3600])
@pytest.mark.parametrize("tasks", [1, 10, 5000])
def test_a_steady_rate_is_found_at_any_scale(tasks, every):
    assert progress.rate(steady(range(tasks), every), None) == pytest.approx(3600 / every)


def test_the_rate_follows_a_change_and_falls_when_nothing_ends():
    journal = steady(range(100), 3600) + steady(range(6000, 6100), 60)
    assert progress.rate(journal, None) == pytest.approx(60)
    assert progress.rate(journal, journal[-1].ended + 86400) < 3


def test_the_estimate_is_what_is_left_at_that_rate(project):
    write_campaign(project, 30)
    campaign, journal = load_campaign(project.folder / "srmflow.toml"), steady(range(10), 60)
    now = read_status(campaign, Activity(rounds=LIVE, current=journal))
    assert progress.pace(now, NOON + 600) == pytest.approx((60, 1800))
    pilot = read_status(campaign, Activity(rounds=LIVE, current=journal, planned=frozenset(["events/29"])))
    assert progress.pace(pilot, NOON + 600).seconds_left == pytest.approx(60)
    halted = read_status(campaign, Activity(rounds=LIVE, current=journal, stopped="Stopped."))
    assert progress.pace(halted, NOON + 600).seconds_left is None


def test_a_new_dag_gives_an_old_failure_another_chance(project):
    write_campaign(project, 2)
    campaign, journals = load_campaign(project.folder / "srmflow.toml"), {Path(n): [failed(n)] for n in "01"}
    now = read_status(campaign, Activity(journals, rounds=LIVE, current=journals[Path("1")]))
    assert now.states == {"events/0": "missing", "events/1": "failed"}


def test_between_surveys_only_new_journal_entries_count_as_done(project):
    write_campaign(project, 3)
    campaign, plan = load_campaign(project.folder / "srmflow.toml"), Path(project.json("plan")["dag"]).parent
    journal.append(plan, [succeeded(0)])
    surveyed = read_status(campaign, observe(campaign))
    journal.append(plan, [succeeded(1)])
    assert list(carried_on(surveyed, observe(campaign)).states.values()) == ["missing", "done", "missing"]
