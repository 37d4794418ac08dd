"""The driver's decisions, turn by turn, on a queue that runs nothing by itself."""

import os
import subprocess
import threading
import time
from dataclasses import replace
from functools import partial

import pytest
from support.campaigns import load, work
from support.troubles import step

from srmflow.errors import SchedulerError, UsageError
from srmflow.runners.batch import collecting, lock, steward, submit_hosts, turn
from srmflow.runners.folder import plan_folders
from srmflow.runners.policy import breaker
from srmflow.worker.result import AttemptResult


@pytest.mark.parametrize(
    ("how", "cause"),
    [
        ({"said": "slurmstepd: error: Detected 1 oom_kill event in StepId=7.batch."}, "memory"),
        ({"said": "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT noon DUE TO TIME LIMIT ***"}, "time"),
        ({"said": "*** JOB 7 ON n1 CANCELLED AT noon ***", "ending": "memory"}, "memory"),
        ({"said": "=>> PBS: job killed: vmem 9 exceeded limit 8"}, "memory"),
        ({"ending": "removed"}, "removed"),
        ({"status": 137}, "signal"),
        ({}, "interrupted"),
    ],
)
def test_a_job_that_was_killed_gets_the_cause_that_the_scheduler_gives(site, how, cause):
    site.submit()
    site.end(site.work[0], AttemptResult("events/0"), **how)
    assert site.turn() == [cause]
    assert "--attempt 1" in site.line(site.work[0])


def test_the_history_tells_of_a_job_that_the_queue_has_forgotten(site):
    site.submit()
    site.history = {site.work[0].id: "time"}
    site.end(site.work[0], AttemptResult("events/0"))
    assert site.turn() == ["time"]


def test_preemption_costs_no_retry(site):
    site.submit("retries = 0")
    site.end(site.work[0], AttemptResult("events/0"), ending="preempted")
    assert site.turn() == []
    assert "--attempt 0" in site.line(site.work[0])


def test_a_bundle_that_outlasts_the_time_limit_goes_on_with_the_rest(site):
    site.submit("retries = 0\nbundle = 3", count=3)
    site.end(site.work[0], AttemptResult("events/0", status="done"), AttemptResult("events/1"), ending="time")
    assert site.turn() == ["done"]
    assert site.line(site.work[0]).endswith(".000 events/1 events/2")


def test_a_job_that_its_user_holds_is_left_alone(site):
    site.submit("max_idle = 0.001")
    site.jobs[site.jobs.index(site.work[0])] = held = replace(site.work[0], state="held", held_by_user=True)
    assert (site.turn(), site.work) == ([], [held])


@pytest.mark.parametrize("stewards_too", [False, True])
def test_the_time_of_a_hold_or_a_maintenance_does_not_count_as_idle(site, monkeypatch, stewards_too):
    def turn_on(day):
        monkeypatch.setattr(steward, "Turn", partial(turn.Turn, now=began + day * 86400))
        outcomes = site.turn()
        os.utime(site.folder / "state.json", (0, began + day * 86400))
        return outcomes

    site.submit()
    began, place, idle = time.time(), site.jobs.index(site.work[0]), site.work[0]
    site.jobs[place] = replace(idle, state="held", held_by_user=True)
    assert stewards_too or not any(map(turn_on, range(5)))
    site.jobs[place] = idle
    assert [turn_on(day) for day in (4.1, 5, 6, 7.2)] == [[], [], [], ["no-match"]]


def test_a_cancel_that_gets_no_answer_is_made_up_for(site, monkeypatch):
    def silent(queue, ids):
        if ids:
            raise SchedulerError("timed out", "")

    site.submit("retries = 0")
    site.jobs[site.jobs.index(site.work[0])] = replace(site.work[0], state="held")
    with monkeypatch.context() as patch:
        patch.setattr(site.runner.queue, "cancel", silent)
        with pytest.raises(SchedulerError):
            site.turn()
    assert (site.turn(), site.jobs) == (["held"], [])


def test_a_run_that_no_host_can_go_on_with_says_so_and_gives_way_to_the_next(site):
    site.submit()
    first, campaign = site.folder, load(site.project)
    site.end(site.work[0], AttemptResult("events/0"), status=10)
    submit_hosts.note(first, "Access/permission denied")
    assert site.runner.observe(campaign).rounds
    for file in (first / lock.TURNS).iterdir():
        os.utime(file, (0, 0))
    assert not site.runner.observe(campaign).rounds
    assert "the nodes may not submit" in site.runner.cut_short(first)
    submit_hosts.note(first, "")
    site.jobs = []
    site.submit()
    assert not site.runner.may_live(first)


def test_a_first_run_packs_what_has_not_started_once_its_scouts_were_short(site):
    def finish(job):
        tasks = [word for word in site.line(job).split() if word.startswith("events/") or word == "flow"]
        site.end(job, *(AttemptResult(task, status="done", payload_ran=True) for task in tasks), status=0)
        return tasks

    site.submit(step(), count=200)
    assert len(site.work) == 200
    ran = [task for job in site.work[:16] for task in finish(job)]
    (site.folder / "srmflow-outcomes").write_text("." * 16)
    just_started = site.work[5]
    (site.folder / f"arrays/1/{just_started.index}.start").write_text("n1 0")
    site.turn()
    assert len(site.work) == 18
    assert just_started in site.work
    assert all("--attempt 0" in site.line(job) for job in site.work)
    ran += [task for job in site.work for task in finish(job)]
    assert sorted(ran) == sorted(f"events/{number}" for number in range(200))
    site.turn()
    assert [finish(job) for job in site.work] == [["flow"]]


@pytest.mark.parametrize(
    ("ended", "status", "since_the_last_turn", "takes_it"),
    [(0, 0, 10, False), (0, 0, 40, True), (0, 1, 10, True), (15, 0, 10, True), (15, 1, -60, False)],
)
def test_a_job_takes_the_turn_early_after_a_failure_or_once_the_scouts_are_back(
    site, ended, status, since_the_last_turn, takes_it
):
    site.submit(count=200)
    steward._set_due(site.folder, time.time() - since_the_last_turn)
    (site.folder / "srmflow-outcomes").write_text("." * ended)
    (site.folder / "srmflow-worker").unlink()
    (site.folder / "srmflow-worker").write_text(f"exit {status}")
    with (site.folder / "batch.env").open("a") as settings:
        settings.write("python=echo\n")
    assert subprocess.call(["sh", site.folder / "srmflow-batch", "job", "1"]) == status
    assert (site.folder / "steward.log").exists() == takes_it


def test_a_step_that_was_added_to_a_live_run_outlasts_a_further_submit(site):
    site.submit()
    site.submit(step())  # Its round has no job, and is never started.
    with pytest.raises(UsageError, match="already in the queue"):
        site.submit(step())
    work(site.project, "events/0")
    site.end(site.work[0], AttemptResult("events/0", status="done"), status=0)
    site.turn()
    site.folder = plan_folders(load(site.project))[-1]
    assert [site.line(job).split()[-1] for job in site.work] == ["flow"]


def test_five_turns_that_crash_end_the_run(site, monkeypatch):
    site.submit()
    monkeypatch.setattr(collecting, "collect", lambda turn: 1 / 0)
    for _ in range(5):
        with pytest.raises(ZeroDivisionError):
            site.turn()
    site.turn()
    assert "5 stewards in a row crashed" in site.runner.cut_short(site.folder)
    assert (site.jobs, site.runner.observe(load(site.project)).rounds) == ([], [])


@pytest.mark.parametrize(("later", "trips"), [(0, True), (1, False)])
def test_the_breaker_counts_memory_kills_one_by_one_and_in_their_order(site, later, trips):
    """With `later`, a job has succeeded after each kill."""
    site.submit(count=60)
    jobs, began = site.work, time.time() - 100
    for index in range(20):
        task, other = f"events/{index}", f"events/{index + 20}"
        site.end(jobs[index], AttemptResult(task), said="Exceeded job memory limit")
        (site.folder / f"arrays/1/{index}.start").write_text(f"n{index % 2} 1")
        os.utime(site.folder / f"arrays/1/out-{index}", (0, began + index))
        done = AttemptResult(other, status="done", ended=later * (began + index + 0.5))
        site.end(jobs[index + 20], done, status=0)
    site.turn()
    assert bool(breaker.stopped(site.folder)) == trips


def test_turns_that_crash_within_the_memory_of_a_job_do_not_end_the_run(site, monkeypatch):
    site.submit()
    with monkeypatch.context() as patch:
        patch.setattr(collecting, "collect", lambda turn: 1 / 0)
        for _ in range(5):
            with pytest.raises(ZeroDivisionError):
                steward.take_turn(site.runner, site.folder, "job")
    site.turn()
    assert site.work


def test_a_later_round_has_the_partition_and_the_scratch_folder_of_the_shell(site, monkeypatch):
    with monkeypatch.context() as shell:
        shell.setenv("SBATCH_PARTITION", "long")
        shell.setenv("FAST", "/fast")
        site.submit('[submit]\nscratch = "$FAST/me"')
        site.submit(step() + '[submit]\nscratch = "$FAST/me"')
    work(site.project, "events/0")
    site.end(site.work[0], AttemptResult("events/0", status="done"), status=0)
    site.turn()
    assert site.last_array.options == {"partition": "long"}
    assert "${FAST:-/fast}" in (plan_folders(load(site.project))[-1] / "batch.env").read_text()


def test_one_has_the_turn_at_a_time_and_a_dead_holder_loses_it(tmp_path, monkeypatch):
    (tmp_path / lock.TURNS).mkdir()
    inside = []

    def take():
        with lock.locked(tmp_path, wait=True):
            inside.append(1)
            time.sleep(0.02)
            inside.append(-1)

    threads = [threading.Thread(target=take) for _ in range(4)]
    for action in ("start", "join"):
        for thread in threads:
            getattr(thread, action)()
    assert inside == [1, -1] * 4
    monkeypatch.setattr(lock, "_DEAD_SECONDS", 0.1)
    with lock.locked(tmp_path, wait=False) as confirm:
        with pytest.raises(lock.Busy), lock.locked(tmp_path, wait=False):
            pass
        take()
        with pytest.raises(lock.Busy):
            confirm()
