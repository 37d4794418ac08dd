"""A sample grows in whole rounds until its mean is precise, to the same count wherever it runs."""

import math
import random
import statistics

import pytest
from support.campaigns import load, minimal, plan, stored, work

import srmflow
from srmflow.errors import UsageError
from srmflow.planning.planner import plan_all
from srmflow.planning.until import EventState, decide
from srmflow.tasks.samples import Until

VALUES = [7, 13, 8, 12, 10, 11, 9, 10, 10, 12, 8, 10, 10, 9, 11, 10, 10, 10, 10, 10]
ROUNDS = [4, 6, 9]
"""With an aim of 7%: the errors after 4, 6 and 9 of the values are 14.7%, 9.3% and 6.2%."""
PAYLOAD = f"""#!/bin/sh
case $1:$SRMFLOW_ATTEMPT in 1:0) [ "$2" ] && exit 1;; 5:0) [ "$2" ] && kill -KILL $PPID;; esac
echo {" ".join(map(str, VALUES))} | cut -d' ' -f$(($1 + 1)) > out
echo "{{\\"v\\": $(cat out)}}" > m.json
"""
MERGE = """
[steps.merge]
after = ["events"]
min_complete = 1
command = ["sh", "-c", "xargs cat < {inputs} > all"]
outputs = { all = "all" }
"""


def growing(project, until='metric = "v", error = "7%", start = 4', more=MERGE, troubles="", **keys):
    project.write("sim.sh", PAYLOAD)
    table = f'ship = ["sim.sh"]\nmetrics = {{ file = "m.json", mean = ["v"] }}\nuntil = {{ {until} }}\n{more}'
    minimal(project, table, **{"count": 20, "command": f'["./sim.sh", "{{event}}", "{troubles}"]', **keys})


def rounds(project):
    """The tasks of each round, until none is left."""
    while tasks := [task for node in plan(project).nodes for task in node.tasks]:
        yield work(project, *tasks)


def done(values):
    return [EventState(True, metrics={"v": value}) for value in values]


def test_it_grows_in_rounds_and_the_step_waits_for_the_end(project):
    growing(project)
    assert [node.tasks for node in plan_all(load(project)).nodes] == [(f"events/{n}",) for n in range(4)]
    work(project, *(f"events/{n}" for n in range(4)))
    status = project("status").stdout
    assert (
        "after 4 events, v has an error of 14.7%, and the aim is 7%. It will take about 18 events" in status
    )
    assert list(map(len, rounds(project))) == [2, 3, 1]
    assert stored(project, "all").split() == list(map(str, VALUES[:9]))
    [until] = project.json("status")["until"]
    assert (until["events"], until["state"], until["mean"]) == (9, "precise", pytest.approx(10))
    assert until["error"] == pytest.approx(statistics.stdev(VALUES[:9]) / 3)

    growing(project, 'metric = "v", error = 5, start = 4')
    assert plan(project).missing == []
    growing(project, 'metric = "v", error = 0.01, start = 4', count=11)
    assert list(rounds(project)) == [["events/9", "events/10", "merge"]]
    assert "`count` stops it" in project("plan", "--missing").stderr


def test_each_window_stops_by_itself_and_a_variation_and_a_step_for_each_event_follow(project):
    more = """
    [samples.wide]
    first = 0
    [samples.narrow]
    first = 11
    count = 8
    [samples.up]
    seeds_of = "wide"
    [steps.skim]
    after = ["events/up"]
    per = ["event"]
    command = ["cp", "{input}", "out"]
    outputs = { out = "skim{event}" }
    """
    growing(
        project,
        more=more + MERGE.replace('"all" }', '"{sample}.all" }'),
        outputs='{ out = "{sample}/{event}" }',
    )
    first, second, *_ = rounds(project)
    assert ("skim/up/3" in first, "merge/narrow" in second, "merge/up" in second) == (True, True, False)
    sizes = [len(stored(project, f"{name}.all").split()) for name in ("wide", "narrow", "up")]
    assert sizes == [9, 4, 9]


def test_adopt_and_copy_take_the_files_of_later_rounds_too(project, tmp_path):
    for number in range(6):
        project.write(f"store/ev{number}.out", "old")
    project.write("store/ic/15", "1")
    growing(project, more='inputs = { ic = "ic/{event}" }')
    project("adopt", "--trust")
    assert len(plan(project).survey.done) == 6
    project("copy", "--to", tmp_path / "copy")
    assert (tmp_path / "copy/ic/15").exists()


def test_a_round_with_an_unfinished_event_is_not_judged_until_it_is_done_or_excluded():
    until, outcomes = Until("v", 100, False, 4), done(VALUES[:4])
    assert decide(until, 20, [*outcomes[:1], EventState(), *outcomes[2:]])[:3] == (4, "growing", 0)
    assert decide(until, 20, [*outcomes[:1], EventState(is_excluded=True), *outcomes[2:]])[:3] == (
        4,
        "precise",
        4,
    )


def test_what_has_no_error_yet_grows_and_a_metric_that_nobody_reports_does_not():
    assert decide(Until("v", 0.1, True, 4), 20, done([0] * 4))[:2] == (6, "growing")
    assert decide(Until("v", 0.1, True, 4), 20, [EventState(True)] * 4)[:2] == (6, "growing")
    assert decide(Until("w", 0.1, True, 4), 20, done(VALUES[:4]))[:2] == (4, "unreported")


def trial(seed, until):
    """Events with larger values are slower."""
    chance = random.Random(seed)
    values = [chance.lognormvariate(0, 0.5) for _ in range(1000)]
    outcomes, growth = [], decide(until, 1000, [])
    while growth.is_open:
        started, events = len(outcomes), growth.events
        assert not started or events <= 1.5 * started
        outcomes += [EventState()] * (events - started)
        *quick, slowest = sorted(range(started, events), key=values.__getitem__)
        for event in quick:
            outcomes[event] = EventState(True, metrics={"v": values[event]})
        assert decide(until, 1000, outcomes) == growth
        outcomes[slowest] = EventState(True, metrics={"v": values[slowest]})
        growth = decide(until, 1000, outcomes)
    return growth


def test_a_mistyped_metric_is_refused_once_an_event_has_reported(project):
    growing(project, 'metric = "V", error = "7%", start = 4')
    work(project, "events/0")
    with pytest.raises(UsageError, match="`until` names the metric 'V'") as refused:
        srmflow.load_campaign(project.folder / "srmflow.toml").run()
    assert "Did you mean v?" in refused.value.remedy


def test_slow_events_with_larger_values_do_not_bias_the_mean():
    ends = [trial(seed, Until("v", 0.05, True, 40)) for seed in range(200)]
    assert all(end.state == "precise" and end.error <= 0.05 * end.mean for end in ends)
    offsets = [end.mean - math.exp(0.5**2 / 2) for end in ends]
    assert abs(statistics.mean(offsets)) < 2 * statistics.stdev(offsets) / math.sqrt(200)
    assert statistics.stdev(offsets) == pytest.approx(statistics.mean(end.error for end in ends), rel=0.2)


@pytest.mark.parametrize(
    ("until", "keys", "said"),
    [
        ('metric = "v", error = "0%"', {}, "events.until: '0%' is no error"),
        ('metric = "v", error = "small"', {}, "events.until: 'small' is no error"),
        ('metric = "v"', {}, "events.until.error: this key is required"),
        ('metric = "v", error = 1, strat = 2', {}, "events.until.strat: unknown key"),
        ('metric = "v", error = 1', {"count": "", "more": 'files = "list"'}, "only events with a `count`"),
    ],
)
def test_a_mistake_is_named(project, until, keys, said):
    project.write("list", "a.root")
    growing(project, until, **keys)
    with pytest.raises(UsageError, match=said):
        load(project)


def stops_at_the_same_count(project, *command):
    """One event fails at first, and the worker of another is killed."""
    growing(project, troubles="troubles")
    assert project.json(*command)["done"] == ROUNDS[-1] + 1
    assert stored(project, "all").split() == list(map(str, VALUES[: ROUNDS[-1]]))


def test_under_run(project):
    stops_at_the_same_count(project, "run", "-j2")


@pytest.mark.parametrize(
    ("metric", "event", "status", "said"),
    [
        ("v", "{event}", 0, "`count` stops it"),
        ("V", "{event}", 1, "none of its events reports 'V'"),
        ("v", "0", 0, "all 2 events report the same v"),
    ],
)
def test_the_run_that_ends_in_doubt_says_so(project, metric, event, status, said):
    until = f'metric = "{metric}", error = "1%", start = 2'
    growing(project, until, count=2, command=f'["./sim.sh", "{event}"]')
    assert project("run", status=status).stderr.count(said) == 1


def test_on_htcondor(project, pool):
    project.env = pool.env
    stops_at_the_same_count(project, "submit", "--wait")


def test_on_slurm(project, slurm_env):
    stops_at_the_same_count(project, "submit", "--wait")
