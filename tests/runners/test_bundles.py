"""Short tasks share jobs, where the campaign sets no `bundle`."""

import pytest
from support.campaigns import load, minimal, plan, work
from support.dags import Campaigns
from support.troubles import failed, step, succeeded

from srmflow.runners import journal, registry
from srmflow.runners.folder import plan_folders
from srmflow.runners.policy import bundles
from srmflow.worker.result import AttemptResult

WEEK = 7 * 86400


@pytest.mark.parametrize(
    ("tasks", "seconds", "max_jobs", "time_limit", "size"),
    [
        (200, 0.05, None, WEEK, 12),  # 16 jobs at least
        (10, 0.05, None, WEEK, 1),
        (200, 10, None, WEEK, 3),  # half a minute
        (900, 60, None, WEEK, 1),  # each may find a free slot
        (900, 60, 100, WEEK, 9),
        (5000, 60, None, WEEK, 5),  # 1,000 jobs fill the queue
        (100_000, 60, None, WEEK, 10),  # ten minutes at most
        (100_000, 60, None, 300, 2),
        (100_000, 3600, None, WEEK, 1),
        (100_000, 0, None, WEEK, 100),
    ],
)
def test_the_size(tasks, seconds, max_jobs, time_limit, size):
    assert bundles.size(tasks=tasks, seconds=seconds, max_jobs=max_jobs, time_limit=time_limit) == size


def after_a_pilot(project, more="", others=(), then=lambda: None):
    """Three of 67 events took a second each. Returns the jobs of the next plan."""
    minimal(project, more, count=67)
    runner = registry.named("htcondor")
    folder = registry.named("local").write(plan(project))
    work(project, "events/0", "events/1", "events/2")
    journal.append(folder, [*(succeeded(number, ended=1) for number in range(3)), *others])
    then()
    return bundles.packed(plan(project), runner, ())[0].nodes


def test_a_step_waits_for_all_bundles_and_a_task_that_failed_keeps_its_job(project):
    *events, flow = after_a_pilot(project, step(), [failed(5)])
    assert [len(node.tasks) for node in events] == [2, 1, *[4] * 15, 1]
    assert [task for node in events for task in node.tasks] == [f"events/{number}" for number in range(3, 67)]
    assert flow.parents == list(range(len(events)))


@pytest.mark.parametrize(
    "more",
    [
        "bundle = 1",
        'checkpoint = { files = ["state"] }',
        '[condor]\n"+Event" = "{event}"',
        '[condor]\nenvironment = "SEED=$(Cluster)"',
        '[condor]\ntransfer_output_files = "log"',
        '[condor]\n"+MaxRuntime" = 3',
    ],
)
def test_tasks_that_need_a_job_of_their_own_keep_it(project, more):
    assert len(after_a_pilot(project, more)) == 64


def test_the_times_of_older_code_say_nothing(project):
    assert len(after_a_pilot(project, then=lambda: project.edit("srmflow.toml", "echo", "echo new"))) == 64


def test_who_is_left_behind():
    lost = [AttemptResult(f"events/{n}", status="failed", phase="scheduler", cause="memory") for n in (3, 4)]
    packed = [[f"events/{number}" for number in some] for some in ((0, 1, 2), (3, 4), (5, 6))]
    results = [succeeded(0), failed(1, cause="disk"), *lost]
    assert bundles.left_behind(packed, results) == {"events/2", "events/3", "events/4"}


def test_on_the_pool_a_task_that_kills_its_job_costs_the_others_nothing(pool, tmp_path):
    with Campaigns(pool, tmp_path) as campaigns:
        script = "[ $1 != 3 ] || kill -KILL $PPID; echo $1 > out"
        campaign = campaigns.new("packed", "count = 3\nretries = 0", script)
        campaign("run")
        campaign.edit("srmflow.toml", "count = 3", "count = 51")
        assert campaign.json("submit", "--wait", status=1)["missing"] == ["events/3"]
    _, first, second = plan_folders(load(campaign))
    assert (first / "campaign.dag").read_text().count("JOB events") == 16
    assert sorted(one.task for one in journal.read_journal(second)) == ["events/4", "events/5"]
