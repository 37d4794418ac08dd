"""Seeing a job: `logs`, and `status` and `why` while it runs."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest
from support.campaigns import load, record
from support.dags import until
from support.troubles import write_campaign

from srmflow.operations.logs import whole_lines
from srmflow.runners.folder import plan_folders
from srmflow.runners.local import running_jobs


@contextmanager
def started(project, *arguments):
    command, env = [sys.executable, "-m", "srmflow", *arguments], os.environ | project.env
    with subprocess.Popen(command, cwd=project.folder, env=env, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


def gated(project, count):
    """Event 0 prints a line on each stream, and its last only once the file `go` is there."""
    wait = f"until [ -e {project.folder}/go ]; do sleep 0.2; done"
    cases = f"events/0:*) echo early; echo careful >&2; {wait}; echo late;;"
    write_campaign(project, count, cases, 'stdout = "job.log"')


def see_it_run(project, quiet=0):
    """Returns what `status` said of the job."""
    with started(project, "logs", "0", "-f") as follower:
        assert {follower.stdout.readline(), follower.stdout.readline()} == {"early\n", "careful\n"}
        status = project.json("status")
        (job,) = (job for job in status["jobs"] if job["tasks"] == ["events/0"])
        assert sorted(project("logs", "events/0").stdout.split()) == ["careful", "early"]
        assert f"running on {job['host']} for" in project("why", "events/0").stdout
        assert "not among the tasks that were started" in project("why", "events/9").stdout
        time.sleep(quiet)  # in which no line may come again
        project.write("go", "")
        assert follower.stdout.read() == "late\nsrmflow: events/0: done\n"
        assert follower.wait() == 0
    assert status["warnings"] == []
    assert job["seconds"] >= 0
    return job


@pytest.mark.slow
def test_a_job_under_run_is_seen_while_it_runs(project):
    gated(project, 10)
    with started(project, "run", "events/0") as run:
        until(lambda: any(map(running_jobs.running, plan_folders(load(project)))))
        job = see_it_run(project)
        assert run.wait() == 0
    assert (job["job"], job["host"], job["state"]) == (None, socket.gethostname(), "running")
    assert "late" in project.json("logs", "events/0")["output"]


def test_a_run_that_was_killed_is_not_taken_for_running(project):
    gated(project, 1)
    with started(project, "run") as run:
        until(lambda: any(map(running_jobs.running, plan_folders(load(project)))))
        run.kill()
    try:
        assert project.json("status")["running"] == 0
    finally:
        project.write("go", "")
    until(lambda: (project.folder / "store/0.dat").exists())


def test_a_pilot_on_the_pool_is_seen_while_it_runs_and_leaves_the_rest(project, pool):
    project.env = pool.env
    gated(project, 1000)
    with started(project, "submit", "--pilot", "3", "--wait") as submit:
        try:
            until(lambda: project.json("status")["cluster"])
            job = see_it_run(project, quiet=7)
            said = submit.stdout.read()
        finally:
            project("cancel")
    assert job["host"] in pool.machines
    assert job["job"].endswith(".0")
    assert "3 of 1,000 tasks done" in said
    assert [record(project, f"events/{number}").seed % 1000 for number in range(3)] == [1, 2, 3]
    assert project.json("status")["budget"]["rows"][0]["projected_bytes"] == 2000
    assert project("logs", "events/0").stdout == "early\nlate\ncareful\nsrmflow: events/0: done\n"
    assert project.missing() == [f"events/{number}" for number in range(3, 1000)]


def test_a_later_task_of_a_bundle_shows_the_attempt_that_ran_it(project):
    cases = "events/1:0) echo first try; exit 1;;\n*) echo $SRMFLOW_TASK $SRMFLOW_ATTEMPT;;"
    write_campaign(project, 3, cases, "bundle = 3")
    project("run")
    assert "events/1 1\n" in project("logs", "events/1").stdout
    assert "events/2 0\n" in project("logs", "events/2").stdout


def test_what_a_payload_prints_cannot_steer_the_terminal(troubled):
    ended = troubled("logs", "events/near/3", "-f")
    assert "\\x1b[2J" in ended.stdout
    assert "attempt 1: failed on" in ended.stderr


@pytest.mark.parametrize(
    ("name", "said"),
    [("events/near", "names 5 tasks"), ("flow/near", "no attempt"), ("evnts", "Did you mean")],
)
def test_a_name_that_has_no_log_is_explained(troubled, name, said):
    assert said in troubled("logs", name, status=2).stderr


def test_streams_are_joined_by_whole_lines():
    pieces = [(0, b"caf\xc3"), (1, b"10%\r20%\r"), (0, b"\xa9\r\nend"), (1, b"\n")]
    assert "".join(whole_lines(pieces)) == "10%\ncafé\n20%\nend\n"
