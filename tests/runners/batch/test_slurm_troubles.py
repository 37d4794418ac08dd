"""On a real Slurm, with nobody logged in, a run comes to its end whatever befalls its jobs."""

import sys
from pathlib import Path

import pytest
from support.batch import MERGE, BatchCampaign, scenario, side_by_side
from support.dags import until
from testgrid import Slurm


@pytest.fixture(scope="module")
def scenarios(slurm, request, tmp_path_factory):
    with side_by_side(request, tmp_path_factory) as futures:
        yield futures


def job_ids(cluster, words):
    return [line.split()[0] for line in cluster.jobs() if words in line]


def processes_in(folder):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if str(folder) in f"{(process / 'cmdline').read_text()} {(process / 'cwd').readlink()}":
                found.append(process)
        except OSError:
            continue
    return found


@scenario
def test_a_checkpoint_carries_a_task_over_the_partitions_time_limit(folder):
    cases = """
        *) if [ ! -e state ]; then trap 'echo $SLURM_JOB_ID > state; exit 85' TERM; sleep 600 & wait; fi
           echo "$(cat state) $SLURM_JOB_ID" > "$here/jobs";;
    """
    with Slurm(folder / "cluster") as cluster:
        cluster.run("scontrol", "update", "PartitionName=all", "MaxTime=1")
        campaign = BatchCampaign(
            cluster, folder / "c", 'count = 1\nretries = 0\ncheckpoint = { files = ["state"] }', cases
        )
        campaign("submit")
        assert campaign.end()["outcome"] == "done"
    assert campaign.story("events/0") == ["done"]
    assert len(set(campaign.lines("jobs")[0].split())) == 2


@scenario
def test_a_job_that_the_time_limit_kills_is_retried_with_more(folder):
    with Slurm(folder / "cluster") as cluster:
        campaign = BatchCampaign(
            cluster, folder / "c", 'count = 1\nslurm = { time = "1" }', "0:0) sleep 600;;"
        )
        campaign("submit")
        assert campaign.end()["outcome"] == "done"
    assert campaign.story("events/0") == ["time", "done"]
    assert campaign.attempts()[0].message.endswith("the retry gets 120 s")


@scenario
def test_a_crash_a_memory_kill_a_dead_node_a_hold_and_a_lost_steward(folder):
    cases = f"""
        0:0) kill -SEGV $$;;
        1:*) {sys.executable} -c 'import time; held = b"x" * (230 << 20); time.sleep(4)' || exit;;
        2:0) echo $SLURMD_NODENAME > "$here/node"; sleep 600;;
    """
    with Slurm(folder / "cluster") as cluster:
        campaign = BatchCampaign(
            cluster, folder / "toy", f'count = 4\nresources.memory = "200MB"\n{MERGE}', cases
        )
        cluster.run("scontrol", "update", "PartitionName=all", "State=DOWN")
        submitted = campaign.json("submit")
        assert (submitted["scheduler"], submitted["cluster"], submitted["dag"]) == ("slurm", None, None)
        assert processes_in(campaign.folder) == []
        cluster.run("scontrol", "hold", job_ids(cluster, f"_3 {submitted['run']}")[0])
        cluster.run("scancel", *job_ids(cluster, ".next"))
        assert campaign.json("status")["held"] == 1
        cluster.run("scontrol", "update", "PartitionName=all", "State=UP")
        until(
            lambda: (
                {one.task for one in campaign.attempts() if one.status == "done"}
                == {f"events/{n}" for n in (0, 1, 3)}
            )
        )
        [node] = campaign.lines("node")
        cluster.run("scontrol", "update", f"NodeName={node}", "State=DOWN", "Reason=broken")
        assert campaign.end()["outcome"] == "done"
    stories = [campaign.story(f"events/{number}") for number in range(4)]
    assert stories == [["signal", "done"], ["memory", "done"], ["interrupted", "done"], ["held", "done"]]
    lost, again = campaign.attempts("events/2")
    assert (lost.host, lost.message) == (node, "the job's node went down")
    assert again.host != node
    assert campaign.attempts("events/1")[0].message.endswith("the retry gets 400 MB")
    assert campaign.lines("store/all.txt") == ["0 1 2 3"]


@scenario
def test_a_retry_goes_back_to_the_only_node_that_is_up(folder):
    with Slurm(folder / "cluster") as cluster:
        cluster.run("scontrol", "update", "NodeName=n2", "State=DRAIN", "Reason=broken")
        campaign = BatchCampaign(cluster, folder / "c", "count = 1\nretries = 1", "0:0) exit 1;;")
        campaign("submit")
        assert campaign.end()["outcome"] == "done"
    assert [one.host for one in campaign.attempts()] == ["n1", "n1"]


@scenario
def test_the_breaker_stops_a_run_that_fails_alike(folder):
    with Slurm(folder / "cluster") as cluster:
        campaign = BatchCampaign(
            cluster, folder / "c", "count = 300\nresources.cpus = 4", "*) exit 1;;", submit="breaker = 3"
        )
        campaign("submit")
        assert campaign.end()["outcome"] == "stopped"
        assert "Stopped starting jobs" in campaign.json("status")["stopped"]
    assert len(campaign.started) < 100


@scenario
def test_a_job_that_no_node_takes_ends_after_max_idle_and_a_step_takes_the_rest(folder):
    toml = """
        max_idle = 6
        retries = 0
        [samples.a]
        count = 2
        [samples.b]
        count = 1
        slurm = { partition = "short" }
        outputs = { out = "b{event}.txt" }
    """
    with Slurm(folder / "cluster") as cluster:
        cluster.run("scontrol", "update", "PartitionName=short", "State=DOWN")
        campaign = BatchCampaign(
            cluster,
            folder / "c",
            toml.replace("        ", "") + MERGE + "per = []\nmin_complete = 2\nmax_idle = 600",
        )
        campaign("submit")
        assert campaign.end()["causes"] == {"no-match": 1}
    assert "PartitionDown" in campaign.attempts("events/b/0")[0].message
    assert campaign.lines("store/all.txt") == ["0 1"]


@scenario
def test_after_all_jobs_are_cancelled_from_outside_status_says_so_and_submit_goes_on(folder):
    with Slurm(folder / "cluster") as cluster:
        campaign = BatchCampaign(cluster, folder / "c", "count = 2", '1:*) [ -e "$here/go" ] || sleep 600;;')
        campaign("submit")
        until(lambda: campaign.lines("store/ev0.txt") and len(campaign.started) == 2)
        cluster.run("scancel", *job_ids(cluster, "PENDING"))
        cluster.drain()
        assert "no steward" in campaign("status").stdout
        campaign.write("go", "")
        campaign("submit")
        assert campaign.end()["outcome"] == "done"
    assert campaign.started == [0, 1, 1]


@scenario
def test_logs_follows_a_job_and_cancel_ends_all_and_tells(folder):
    with Slurm(folder / "cluster") as cluster:
        campaign = BatchCampaign(
            cluster, folder / "c", "count = 3\nmax_jobs = 1", "*) echo under way; sleep 600;;"
        )
        campaign("submit")
        until(lambda: campaign.started)
        until(lambda: "under way" in campaign("logs", "events/0").stdout)
        assert "already in the queue" in campaign("submit", status=2).stderr
        assert len(job_ids(cluster, "RUNNING")) == 1
        assert campaign.json("cancel")["run"]
        assert cluster.jobs() == []
        assert campaign.end()["outcome"] == "removed"
    assert campaign.started == [0]
