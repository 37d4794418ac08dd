"""The decisions behind a retry, a removal and the breaker, in cases that the test pool cannot produce."""

import subprocess
import sys

import pytest
from classad2 import ClassAd

from srmflow.runners import journal
from srmflow.runners.condor import layout, site_limits
from srmflow.runners.condor.matching import clauses, explain
from srmflow.runners.condor.next_attempt import Adjustments
from srmflow.runners.condor.removal import why_removed
from srmflow.runners.policy.breaker import Running, verdict
from srmflow.worker.result import AttemptResult

LIMITS = layout.Limits(retries=9, max_runtime=100, max_idle=8000, max_growth=4)
SITE_RULE = "The system macro SYSTEM_PERIODIC_REMOVE expression 'MemoryUsage > 2 || Age > MaxRuntime' is TRUE"
RAN_A_MINUTE = {"JobCurrentStartDate": 10, "EnteredCurrentStatus": 70}


def failure(task="events/0", host="a", cause="payload", **more):
    return AttemptResult(task, status="failed", cause=cause, host=host, **more)


@pytest.mark.parametrize(
    ("cause", "used", "amounts"),
    [
        ("memory", 101, [200, 400, 400]),
        ("memory", 300, [375, 400, 400]),
        ("disk", 0, [200, 400, 400]),
        ("time", 0, [200, 400, 400]),
    ],
)
def test_requests_grow_up_to_the_cap(cause, used, amounts, tmp_path):
    (tmp_path / layout.LEARNED).mkdir()
    had = 100
    for amount in amounts:
        ad = {"RequestMemory": had, "MemoryUsage": used, "RequestDisk": had}
        Adjustments.load(tmp_path, "node").grown(cause, ad, LIMITS).save(tmp_path, "node")
        had = Adjustments.load(tmp_path, "node").requests[cause]
        assert had == amount


@pytest.mark.parametrize(
    ("ad", "scheduled", "told"),
    [
        ({"MaxRuntime": 600, "RequestMemory": 5}, [], {"MaxRuntime": "1200"}),
        ({"maxWallTime": 7.5}, [], {"MaxWallTime": "15"}),
        ({"JobFlavour": "espresso"}, [], {"JobFlavour": '"microcentury"'}),
        ({"JobFlavour": "nextweek"}, [], {"JobFlavour": '"nextweek"'}),
        ({"JobFlavour": "of another site"}, [], {}),
        ({"MaxRuntime": 600}, ["MaxRuntime"], {}),
    ],
)
def test_the_time_that_the_site_is_told_grows_too(ad, scheduled, told):
    assert Adjustments().grown("time", ad, layout.Limits(3, 100, 100, 4, scheduled)).time_limits == told


@pytest.mark.parametrize(
    ("commands", "seconds"),
    [
        ({"+MaxRuntime": 600}, 600),
        ({"MY.MaxWallTimeMins": ["10", "20"]}, 1200),
        ({"+JobFlavour": '"workday"'}, 8 * 3600),
        ({"allowed_execute_duration": 60}, 60),
        ({"+MaxRuntime": "$(max_runtime)", "request_memory": 9}, None),
    ],
)
def test_the_time_that_a_campaign_declares(commands, seconds):
    assert site_limits.declared_seconds(commands) == seconds


def test_a_request_that_the_campaign_gives_for_each_attempt_is_left_alone():
    limits = layout.Limits(3, 100, 100, 4, scheduled=["memory"])
    assert Adjustments().grown("memory", {"RequestMemory": 100}, limits).requests == {}


@pytest.mark.parametrize(
    ("failed", "pool", "proven", "avoid", "seconds"),
    [
        ("a", "abc", "b", "a", 4000),
        ("a", "abc", "", "a", 300),
        ("a", "", "", "a", 300),
        ("ab", "abc", "c", "ab", 4000),
        ("abc", "abc", "", "bc", 300),
        ("a", "a", "", "", 300),
    ],
)
def test_failed_machines_are_avoided_but_never_all_and_never_for_ever(failed, pool, proven, avoid, seconds):
    adjustments = Adjustments()
    for host in failed:
        adjustments = adjustments.avoiding_machine(failure(host=host), set(pool), set(proven), LIMITS)
    assert ("".join(adjustments.avoid), adjustments.avoid_seconds) == (avoid, seconds)


def test_a_host_name_that_is_no_name_stays_out_of_the_description():
    assert Adjustments().avoiding_machine(failure(host='a"}) $(x)'), (), (), LIMITS) == Adjustments()


@pytest.mark.parametrize(
    ("ad", "cause"),
    [
        (
            {"LastJobStatus": 5, "LastHoldReasonCode": 34, "LastHoldReason": "over cgroup memory limit"},
            "memory",
        ),
        ({"LastJobStatus": 5, "LastHoldReasonCode": 26, "LastHoldReason": "Disk usage exceeded"}, "disk"),
        ({"LastJobStatus": 5, "LastHoldReasonCode": 47, "LastHoldReason": "too long"}, "time"),
        ({"LastJobStatus": 5, "LastHoldReasonCode": 13, "LastHoldReason": "cannot read memory.txt"}, "held"),
        (
            {"LastJobStatus": 5, "LastHoldReasonCode": 1, "RemoveReason": "via condor_rm (by user me)"},
            "removed",
        ),
        ({"LastJobStatus": 2, "RemoveReason": "removed due to wall time exceeding the maximum"}, "time"),
        (
            {
                "LastJobStatus": 2,
                "RemoveReason": "PeriodicRemove",
                "JobCurrentStartDate": 1,
                "SrmflowMaxRun": 9,
            },
            "time",
        ),
        ({"LastJobStatus": 1, "RemoveReason": "PeriodicRemove", "QDate": 95, "SrmflowMaxIdle": 9}, "removed"),
        ({}, "removed"),
        ({"RemoveReason": "via condor_rm (by user diskin)"}, "removed"),
        ({"RemoveReason": SITE_RULE, "MemoryUsage": 300, "RequestMemory": 200, "MaxRuntime": 50}, "memory"),
        ({"RemoveReason": SITE_RULE, **RAN_A_MINUTE, "MaxRuntime": 50}, "time"),
        ({"RemoveReason": SITE_RULE, **RAN_A_MINUTE, "MaxRuntime": 90}, "removed"),
        ({"RemoveReason": "over the limit", **RAN_A_MINUTE, "MaxWallTimeMins": 1}, "time"),
        ({"RemoveReason": "PeriodicRemove", "LastJobStatus": 1, "SrmflowOverTime": True}, "time"),
    ],
)
def test_the_cause_of_a_removal(ad, cause):
    assert why_removed(ad, now=100).cause == cause


@pytest.mark.parametrize(
    ("status", "cause", "signal"), [(42, "python", None), (-9, "signal", 9), (127, "internal", None)]
)
def test_a_worker_that_reported_nothing_has_failed(status, cause, signal):
    (result,) = journal.completed([], status, lambda: AttemptResult("events/0"))
    assert (result.status, result.cause, result.signal) == ("failed", cause, signal)


def test_the_breaker_tells_a_common_cause_from_a_bad_machine_or_a_bad_job():
    def five(**fields):
        return [failure(f"events/{n}", **{"host": "ab"[n % 2], "started": 10, **fields}) for n in range(5)]

    survivors = [Running(f"events/{n}", "c", 5) for n in range(10, 20)]
    assert "5 tasks in a row" in verdict(five(), [], 5)
    assert not verdict(five(), [], 6)
    assert not verdict(five(), [], 0)
    assert not verdict([*five()[:2], AttemptResult("events/9", status="done"), *five()[2:]], [], 5)
    assert not verdict(five(host="a"), [], 5, machines={"a", "b"})
    assert verdict(five(host="a"), [], 5, machines={"a"})
    assert not verdict(five(), survivors, 5)
    assert "Free some space" in verdict(five(cause="quota"), survivors, 5)
    assert not verdict(five(cause="held", phase="scheduler", ended=20), [], 5)


def test_requirements_split_into_clauses():
    text = '((A == "x && (y") && (B || C && D)) && member(E, { 1,2 }) && (F ? G && H : I) && J =?= (K)'
    assert list(clauses(text)) == [
        'A == "x && (y"',
        "B || C && D",
        "member(E, { 1,2 })",
        "F ? G && H : I",
        "J =?= (K)",
    ]


@pytest.mark.parametrize(
    ("requirements", "explanation"),
    [
        ("TARGET.Memory >= 4000", None),
        ('Os == "old" && Memory >= 4000', None),
        (
            "TARGET.Memory >= RequestMemory",
            "RequestMemory = 9000; the pool offers Memory = 8000 (1 machine), 2000 (",
        ),
        ("TARGET.HasGpu", "HasGpu = undefined (3 machines)"),
        (
            'Os == "new" && Memory > 4000',
            "before it, none matches `Memory > 4000`: the pool offers Memory = 2000",
        ),
        ('Machine == "c"', "refuse it"),
    ],
)
def test_why_a_job_is_idle(requirements, explanation):
    slots = [
        ClassAd('[Machine = "a"; Os = "old"; Memory = 10; TotalSlotMemory = 8000; Requirements = true]'),
        ClassAd('[Machine = "b"; Os = "new"; Memory = 2000; Requirements = true]'),
        ClassAd('[Machine = "c"; Os = "old"; Memory = 1000; Requirements = TARGET.Owner == "boss"]'),
    ]
    lines = explain(ClassAd(f'[Requirements = {requirements}; RequestMemory = 9000; Owner = "me"]'), slots)
    assert [explanation in line for line in lines] == ([True] if explanation else []), lines


@pytest.mark.parametrize("tasks", [["events/+1.5/3"], ["child"], ["events/1", "events/2"], ["x" * 300]])
def test_a_nodes_name_leads_back_to_its_tasks(tasks, tmp_path):
    name = layout.node_name(tasks)
    layout.save_aliases(tmp_path, {name: tasks})
    assert layout.tasks_of(tmp_path, name) == tasks


def test_judging_a_failure_loads_no_planner():
    """Jobs go on starting until the breaker has seen the failures, so the judge must start quickly."""
    code = "import sys, srmflow.runners.condor.post; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"srmflow.planning.plan", "srmflow.campaign.load", "srmflow.worker.job"} & set(modules)
