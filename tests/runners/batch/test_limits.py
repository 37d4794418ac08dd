"""How the driver fits jobs and stewards into a site's limits, on a queue that runs nothing by itself."""

import subprocess
from dataclasses import replace

import pytest
from support.campaigns import load, minimal

from srmflow.campaign import batch_units
from srmflow.errors import SchedulerError, SrmflowError
from srmflow.runners import journal
from srmflow.runners.batch import slurm, steward
from srmflow.runners.batch.queue import SiteLimits, SubmitRefused
from srmflow.runners.folder import plan_folders
from srmflow.worker.result import AttemptResult


def test_memory_grows_no_further_than_the_largest_node(site):
    site.submit()
    asked = []
    for _ in range(3):
        site.end(site.work[0], ending="memory")
        site.turn()
        asked.append(site.last_array.size.memory_mb)
    assert asked == [4096, 5000, 5000]


def test_a_large_plan_is_fed_to_a_small_queue_in_few_calls(site):
    site.limit = 60
    site.submit(count=600)
    turns = 0
    while site.work:
        assert {job.name.rpartition(".")[2] for job in site.jobs} >= {"next", "timer"}
        for job in [job for job in site.work if job.name == site.work[0].name]:
            site.end(job, AttemptResult(site.line(job).split()[-1], status="done"), status=0)
        site.jobs = [job for job in site.jobs if not job.name.endswith(".next")]
        outcomes, turns = site.turn(), turns + 1
    assert outcomes == ["done"] * 600
    assert turns < 60
    assert site.jobs == []


def test_short_tasks_are_packed_within_the_partitions_time_limit(site, monkeypatch):
    minimal(site.project, count=3)
    site.project("run")
    [folder] = plan_folders(load(site.project))
    journal.append(folder, [replace(one, ended=one.started + 10) for one in journal.read_journal(folder)])
    monkeypatch.setattr(site.runner.queue, "limits", lambda *_: SiteLimits(seconds=120))
    site.submit("max_jobs = 2", count=1000)
    assert site.line(site.work[0]).count(" events/") == 6
    assert site.last_array.size.seconds == 120


def test_slurm_gets_one_call_for_the_elements_of_an_array(monkeypatch):
    calls = []
    monkeypatch.setattr(
        slurm.Slurm, "run", lambda _, *words: calls.append(words) or subprocess.CompletedProcess(words, 0)
    )
    slurm.Slurm().cancel(["7_10", "5", "8_0", *(f"7_{index}" for index in (1, 3, 4, 5, 11))])
    assert calls == [("scancel", "--quiet", "5", "7_[1,3-5,10-11]", "8_[0]")]


def test_a_submit_to_a_full_queue_is_an_error(site):
    site.limit = 0
    with pytest.raises(SchedulerError, match="no room"):
        site.submit()
    site.limit = 5
    site.submit()
    assert len(site.work) == 1
    assert list(site.project.folder.glob(".srmflow/*/*/batch.env")) == [site.folder / "batch.env"]


@pytest.mark.parametrize("call", ["dry_run", "submit"])
def test_a_refused_run_leaves_no_password_of_a_proxy(site, monkeypatch, call):
    def refuse(queue, request):
        raise SubmitRefused("request", "no such account")

    monkeypatch.setenv("https_proxy", "http://me:hunter2@proxy.example.org")
    monkeypatch.setattr(site.runner.queue, call, refuse)
    with pytest.raises(SrmflowError, match="no such account"):
        site.submit()
    files = [path for path in site.project.folder.rglob("*") if path.is_file()]
    assert [path.name for path in files if b"hunter2" in path.read_bytes()] == []


def test_a_steward_that_finds_no_room_for_its_successor_tries_again(site, monkeypatch):
    site.submit()
    site.jobs, site.limit = site.work, 1
    monkeypatch.setattr(steward.time, "sleep", lambda _: setattr(site, "limit", 5))
    steward._on_a_node(site.runner, site.folder, "steward")
    assert len(site.jobs) == 4


def test_each_attempt_has_the_limits_of_its_own_partition(site, monkeypatch):
    limits = {"short": SiteLimits(seconds=120, memory_mb=2048), "long": SiteLimits(memory_mb=9000)}
    monkeypatch.setattr(site.runner.queue, "limits", lambda _, options: limits[options["partition"]])
    site.submit('slurm = { partition = ["short", "long"], time = ["5", "60"] }', count=2)
    assert site.last_array.size.seconds == 120
    site.jobs = [replace(job, reason="QOSMaxWallDurationPerJobLimit") for job in site.jobs]
    monkeypatch.setattr(site.runner.queue, "time_limits", lambda _: [60])
    site.turn()
    assert site.last_array.size.seconds == 60
    for job, ending in zip(site.work, ("time", "memory"), strict=True):
        site.end(job, ending=ending)
    site.turn()
    retries = [one.size for one in site.requests if one.options["partition"] == "long"]
    assert [(size.seconds, size.memory_mb) for size in retries] == [(3600, 2048), (3600, 4096)]
    assert journal.read_journal(site.folder)[0].message.endswith("the retry gets 3600 s")


@pytest.mark.parametrize(
    ("partitions", "enforced", "seconds"),
    [("short,long", "NO", 86400), ("short,endless", "ANY", 0), ("short,long,endless", "ALL", 120)],
)
def test_a_job_for_several_partitions_must_fit_only_one(monkeypatch, partitions, enforced, seconds):
    said = {
        "scontrol": f"EnforcePartLimits       = {enforced}",
        "sinfo": "short*|2:00|9|0|1|all\nlong|1-00:00:00|9|0|1|all\nendless|infinite|9|0|1|all",
    }
    monkeypatch.setattr(
        slurm.Slurm, "run", lambda _, *words: subprocess.CompletedProcess(words, 0, said[words[0]])
    )
    assert slurm.Slurm().limits({"partition": partitions}).seconds == seconds


def test_a_job_that_is_too_long_for_one_of_its_partitions_keeps_its_time(site):
    site.submit('slurm = { partition = "long,short" }')
    site.jobs = waiting = [replace(job, reason="PartitionTimeLimit") for job in site.jobs]
    site.turn()
    assert site.jobs == waiting


@pytest.mark.parametrize(("allowed", "seconds"), [(1200, 1200), (86400, 1800)])
def test_a_steward_asks_for_less_time_only_if_its_own_qos_demands_that(site, monkeypatch, allowed, seconds):
    def poll(queue):
        reasons = ("Priority", "QOSMaxWallDurationPerJobLimit")
        asked = {str(number): one.size.seconds for number, one in enumerate(site.requests, 1)}
        return [replace(job, reason=reasons[asked[job.array_id] > allowed]) for job in site.jobs]

    monkeypatch.setattr(site.runner.queue, "poll", poll)
    monkeypatch.setattr(site.runner.queue, "time_limits", lambda _: [60, 1200, 86400])
    site.submit()
    stewards = [site.requests[int(job.id) - 1] for job in site.jobs if job not in site.work]
    assert [one.size.seconds for one in stewards] == [seconds] * 3


def test_times_and_sizes_are_read_as_each_scheduler_reads_them():
    times = ["5", "5:30", "1:00:00", "2-3", "1-0:30", "1-00:00:01", "infinite"]
    assert [batch_units.slurm_seconds(text) for text in times] == [300, 330, 3600, 183600, 88200, 86401, 0]
    assert [batch_units.pbs_seconds(text) for text in ("5", "5:30", "100:00:00")] == [5, 330, 360000]
    assert [batch_units.slurm_megabytes(text) for text in ("500", "4G", "4gb", "1T")] == [
        500,
        4096,
        4096,
        2**20,
    ]
    assert [batch_units.pbs_megabytes(text) for text in ("1048576", "4gb", "4g", "2048kb")] == [
        1,
        4096,
        4096,
        2,
    ]
