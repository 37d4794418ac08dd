"""Whatever goes wrong, the DAG ends, and each failure has its cause."""

import pytest
from support.dags import until

MANY_FAULTS = """
case $1 in
0) echo 'division by zero' >&2; exit 3 ;;
1) kill -SEGV $$ ;;
2) exit 0 ;;
3) # Needs 150 MB, and goes on using it until it is held or has been granted it.
   granted=$(sed -n 's/^RequestMemory = //p' "$_CONDOR_JOB_AD")
   [ "$granted" -ge 150 ] || exec python3 -c 'import time; x = b"x" * (150 << 20); time.sleep(600)' ;;
4) kill -KILL $PPID; sleep 600 ;;
esac
echo $1 > out
"""
STEPS = """
count = 6
retries = 1
[condor]
request_memory = 100
[steps.hang]
after = ["events"]
min_complete = 1
command = ["sleep", "600"]
max_runtime = 1
outputs = { out = "hang.txt" }
[steps.outage]
after = ["events"]
min_complete = 1
command = ["true"]
inputs = { table = "OUTAGE" }
outputs = { out = "outage.txt" }
[steps.impossible]
after = ["events"]
min_complete = 1
command = ["true"]
max_idle = 2
outputs = { out = "impossible.txt" }
condor = { requirements = 'OpSysAndVer == "CentOS7" && Arch =!= "none"' }
[steps.held]
after = ["events"]
min_complete = 1
retries = 0
command = ["true"]
outputs = { out = "held.txt" }
condor = { transfer_input_files = "no-such-file" }
[steps.permanent]
after = ["events"]
min_complete = 1
command = ["true"]
inputs = { table = "no-such-table" }
outputs = { out = "permanent.txt" }
[steps.analysis]
after = ["events"]
command = ["true"]
outputs = { out = "analysis.txt" }
[transfer]
patience = 1
"""
ON_MACHINE = 'grep -q \'^Machine = "{}"\' "$_CONDOR_MACHINE_AD"'


@pytest.fixture(scope="module")
def runs(campaigns, grid):
    grid.srm.reset()
    (grid.data / "outage-table").write_text("a table")
    grid.srm.inject("PrepareToGet", fault="drop", path="outage-table", times=None)
    steps = STEPS.replace("OUTAGE", grid.url("srm", "outage-table"))
    sites = """
        count = 1
        retries = 2
        max_runtime = "1h"
        bundle = 2
        [condor]
        "+DESIRED_Sites" = ['"osg"', '"local"']
        "+Site" = 'ifThenElse($(attempt) < 2, "near", "far")'
        "+MaxRuntime" = "$(max_runtime)"
    """
    elsewhere = """
        count = 1
        retries = 1
        max_idle = 2
        [condor]
        requirements = ['Machine == "gone.example.org"', "false"]
    """
    yield {
        "faults": campaigns.new("faults", steps, MANY_FAULTS, env=grid.env).start("--no-check", status=1),
        "sites": campaigns.new("sites", sites, "[ $SRMFLOW_ATTEMPT = 2 ] && echo > out").start(),
        "elsewhere": campaigns.new("elsewhere", elsewhere).start(status=1),
        "bad": campaigns.new(
            "bad",
            "count = 24\nretries = 1\n[condor]\nrank = 'Machine == \"node2.example.org\"'",
            f"{ON_MACHINE.format('node2.example.org')} && exit 1; echo $1 > out",
        ).start(),
    }
    grid.srm.reset()


@pytest.mark.parametrize(
    ("task", "story"),
    [
        ("events/0", ["payload"] * 2),
        ("events/1", ["signal"] * 2),
        ("events/2", ["missing-output"] * 2),
        ("events/3", ["memory", "done"]),
        ("events/4", ["signal"] * 2),
        ("events/5", ["done"]),
        ("hang", ["time"] * 2),
        ("outage", ["storage"] * 2),
        ("impossible", ["no-match"]),
        ("held", ["held"]),
        ("permanent", ["missing-input"]),
        ("analysis", ["parents"]),
    ],
)
def test_one_dag_with_every_fault_ends_and_names_each_cause(runs, task, story):
    assert runs["faults"].finished
    assert runs["faults"].story(task) == story


def test_nothing_stays_in_the_queue_and_why_gives_the_causes(runs):
    faults = runs["faults"]
    assert "analysis cannot run: 2 of its 6 parents" in faults.finished.stderr
    assert until(lambda: not faults.jobs())
    said = faults("why").stdout
    for cause in ("payload", "signal", "missing-output", "time", "storage", "no-match", "held"):
        assert cause in said
    assert "division by zero" in said
    assert '"SL7"' in said


def test_the_journal_keeps_what_only_the_scheduler_knew(runs):
    faults = runs["faults"]
    assert faults.finished
    assert (
        'No machine matches `OpSysAndVer == "CentOS7"`: the pool offers OpSysAndVer = "SL7" (4 machines).'
    ) in faults.attempts("impossible")[0].message
    assert "Arch" not in faults.attempts("impossible")[0].message
    assert "no-such-file" in faults.attempts("held")[0].hold_reason
    for task in ("events/3", "events/4"):
        assert faults.attempts(task)[0].host in faults.pool.machines


def test_a_retry_gets_more_of_what_ran_out(runs):
    faults = runs["faults"]
    assert faults.finished
    first, second = until(
        lambda: (ads := faults.jobs("condor_history", 'SrmflowTasks == "events/3"'))[1:] and ads
    )
    assert first["RequestMemory"] == 100
    assert 200 <= second["RequestMemory"] <= 400
    assert [one.message.split("(")[1][:3] for one in faults.attempts("hang")] == ["1 s", "2 s"]


def test_job_ads_show_the_attempt_and_the_site_changes_with_it(runs):
    sites = runs["sites"]
    assert sites.finished
    ads = until(lambda: (ads := sites.jobs("condor_history"))[2:] and ads)
    assert [(ad["SrmflowAttempt"], ad["DESIRED_Sites"]) for ad in ads] == [
        (0, "osg"),
        (1, "local"),
        (2, "local"),
    ]
    said = [sites.pool.run("condor_history", str(ad["ClusterId"]), "-af", "Site").strip() for ad in ads]
    assert said == ["near", "near", "far"]
    assert ads[0]["MaxRuntime"] == 2 * (3600 + 1800)
    assert len({one.host for one in sites.attempts()}) == 3


def test_a_job_that_matched_nowhere_is_retried_if_its_next_attempt_differs(runs):
    assert runs["elsewhere"].finished
    first, second = runs["elsewhere"].attempts()
    assert (first.cause, second.attempt) == ("no-match", 1)
    assert "gone.example.org" in first.message
    assert "gone.example.org" not in second.message


def test_with_one_bad_machine_every_event_finishes_and_why_names_it(runs):
    bad = runs["bad"]
    assert "24 of 24 tasks done" in bad.finished.stdout
    assert {one.host for one in bad.attempts() if one.cause} == {"node2.example.org"}
    assert "node2.example.org looks like a bad machine" in bad("why").stdout
