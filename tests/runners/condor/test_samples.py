"""Many events: steps on a partly failed sample, and the breaker."""

from support.dags import until

from srmflow.runners.policy import breaker

STEP = """
[steps.{name}]
after = ["events"]
min_complete = "{share}"
command = ["sh", "-c", "wc -l < {{inputs}} > n"]
outputs = {{ n = "{name}.txt" }}
"""


def test_a_step_runs_on_97_of_100_events_only_if_min_complete_allows(campaigns):
    steps = STEP.format(name="most", share="95%") + STEP.format(name="all", share="100%")
    script = "case $1 in 13 | 50 | 99) exit 1 ;; esac; echo $1 > out"
    sample = campaigns.new("sample", f"count = 100\nretries = 0\n{steps}", script).start(status=1)
    strict = campaigns.new(
        "strict", "first = 12\ncount = 2\nretries = 0" + STEP.format(name="all", share="100%"), script
    )
    assert "all cannot run: 1 of its 2 parents" in strict.start(status=1).finished.stderr
    assert strict.story("all") == []
    assert "all cannot run: 97 of its 100 parents in events are done" in sample.finished.stderr
    assert sample.output("most.txt").strip() == "97"
    assert sample.missing() == ["events/13", "events/50", "events/99", "all"]


def test_500_events_that_all_fail_stop_early(campaigns):
    doomed = campaigns.new("doomed", "count = 500", "exit 7").start(status=1)
    assert "Stopped starting jobs" in doomed.finished.stderr
    assert "`payload`" in breaker.stopped(doomed.plan)
    assert {one.cause for one in doomed.attempts()} == {"payload"}
    assert 20 <= len(doomed.attempts()) < 100
    assert len(doomed.jobs("condor_history", "NumJobStarts > 0")) < 100
    assert not doomed.jobs()


def test_a_sample_of_its_own_is_told_that_the_queue_moves_and_700_mb_need_no_request(campaigns):
    toml = """
        retries = 0
        [samples.ttbar]
        count = 4
        condor = { requirements = 'Machine == "node1.example.org" && SlotID == 1' }
    """
    large = """python3 -c 'import time; x = b"x" * (700 << 20); time.sleep(15)'"""
    script = f"[ $1 != 0 ] || {large} || exit; sleep 1; echo > out"
    own = campaigns.new("own", toml, script).start()
    assert "4 of 4 tasks done" in own.finished.stdout
    ads = until(lambda: own.jobs("condor_history", "SrmflowQueueMoved > 0"))
    assert (ads[0]["SrmflowGroup"], ads[0]["RequestMemory"]) == ("events.ttbar", 2048)
