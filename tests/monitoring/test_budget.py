from pathlib import Path

import pytest
from support.campaigns import load
from support.troubles import NOON, failed, step, store_records, write_campaign

from srmflow.monitoring import budget as budgets
from srmflow.monitoring.activity import Activity
from srmflow.monitoring.task_states import read_status
from srmflow.render import costs
from srmflow.storage.credentials import Credential

WINDOWS = 'matrix = { c = ["near", "far"] }'
FLAVOUR = """[condor]\n"+JobFlavour" = '"tomorrow"'"""


def piloted(project, hours, others=()):
    """Events 0 and 1 of each window in `hours` have taken so long, and stored 1 kB each."""
    results = list(store_records(project, lambda task: task.number < 2 and task.series.values["c"] in hours))
    for one in results:
        one.payload_seconds, one.transfer_seconds = 3600 * hours[one.task.split("/")[1]] - 60, 60
        one.bytes_out, one.peak_memory = 1000, 1500 << 20
    now = read_status(load(project), Activity({Path(): [*results, *others]}), 10)
    return budgets.budget(load(project), now, NOON)


def test_each_window_is_projected_by_itself_and_what_is_unknown_is_named(project):
    write_campaign(project, 100, events=WINDOWS, rest=f"{step(to='{c}/f')}[condor]\nrequest_cpus = 4")
    project("exclude", "events/far/50-99", "--reason", "enough")
    found = piloted(project, {"near": 3, "far": 1}, [failed("far/7", started=NOON, ended=NOON + 1800)])
    assert [cost[2:] for cost in found.rows] == [
        (2, 24, 2000, 1500 << 20, 1200, 100_000),
        (2, 8, 2000, 1500 << 20, 200, 50_000),
    ]
    assert (found.unmeasured, found.failed_core_hours, found.warnings) == (["flow/near", "flow/far"], 2, [])
    assert found.requests == [("events", "2GB", "256MB", "6h")]
    assert costs.table(found)[-1] == ["all", "4", "32", "1,400", "4.0 kB", "150.0 kB", "1.6 GB"]


def test_suggestions_are_for_the_table_that_the_campaign_uses(project):
    write_campaign(project, 100, events=WINDOWS, rest='[resources]\nmemory = "1GB"')
    suggested = list(costs.lines(piloted(project, {"near": 3}, [])))[-1]
    assert suggested.endswith('; memory = "2GB" and disk = "256MB" under [events.resources].')


def test_without_journals_a_small_window_is_measured_beside_a_large_one(project):
    write_campaign(project, 300, events=WINDOWS)
    truth = list(store_records(project, lambda task: task.series.values["c"] == "near" or task.number == 0))
    near, far = project.json("status")["budget"]["rows"]
    assert near["core_hours"] == pytest.approx(
        sum(one.payload_seconds for one in truth[:300]) / 3600, rel=0.1
    )
    assert far["projected_core_hours"] == pytest.approx(300 * truth[300].payload_seconds / 3600)
    assert (near["bytes"], far["bytes"], far["projected_bytes"]) == (600, 2, 600)


def test_events_that_come_near_a_limit_get_a_warning(project, monkeypatch):
    write_campaign(project, 9, events=f'{WINDOWS}\nmax_runtime = "11h"\nbundle = 3', rest=FLAVOUR)
    monkeypatch.setattr(budgets, "uses_grid", lambda spec: True)
    proxy = Credential("proxy", Path("/proxy"), NOON + 7200)
    monkeypatch.setattr(budgets.credentials, "discover", lambda: [proxy])
    own, site, credential = piloted(project, {"near": 10}).warnings
    assert "took up to 10 h, and max_runtime is 11 h" in own
    assert "a bundle of 3 takes 30 h, and the jobs ask the site for 24 h" in site
    assert "has 2 h left: jobs take up to 30 h" in credential


def test_a_pilot_ends_with_its_budget(project):
    write_campaign(project, 50)
    said = project("run", "--pilot", 2).stdout
    assert "2 of 50 tasks done" in said
    assert "4 bytes  100 bytes" in said
    assert 'request_memory = "256MB"' in said
