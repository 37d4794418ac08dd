import pytest
from support.campaigns import load, work
from support.troubles import step, write_campaign

from srmflow.errors import UsageError
from srmflow.planning.prepare import prepare


def chosen(project, *tasks, pilot=0):
    vetted = []
    plan = prepare(
        load(project), lambda store, state: vetted.extend(state.unfinished), tasks, pilot=pilot
    ).plan
    assert vetted == plan.missing == [task for node in plan.nodes for task in node.tasks]
    return plan.missing


def test_a_pilot_is_the_first_missing_events_of_each_window(project):
    write_campaign(project, 4, events='matrix = { c = ["a", "b"] }', rest=step(to="{c}/f"))
    work(project, "events/a/0")
    project("exclude", "events/a/2", "--reason", "diverges")
    assert chosen(project, pilot=2) == ["events/a/1", "events/a/3", "events/b/0", "events/b/1"]
    assert chosen(project, "events/b/2-3", pilot=1) == ["events/b/2"]
    assert chosen(project, "events/a", pilot=10**9) == ["events/a/1", "events/a/3"]
    assert chosen(project, "events/a/0", pilot=1) == []
    with pytest.raises(UsageError, match="none is named"):
        chosen(project, "flow", pilot=1)


def test_a_step_that_is_named_without_its_parents_gets_a_warning(project):
    write_campaign(project, 2, rest=step())
    assert "Name its parents too" in project("run", "flow", status=1).stderr
