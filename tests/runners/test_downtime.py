"""A run waits out a storage that is down or full, spends no retry on it, and goes on by itself."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.campaigns import load
from support.dags import until
from support.troubles import failed, step, write_campaign
from testgrid.front import Reply

from srmflow.runners import journal
from srmflow.runners.folder import plan_folders
from srmflow.runners.policy import downtime

pytestmark = pytest.mark.usefixtures("grid")


def down(call):
    return Reply(503)


def full(call):
    """There is room for a record, but not for a result."""
    return (
        Reply(507) if call.method == "PUT" and int(call.headers.get("Content-Length", 0)) > 50_000 else None
    )


def campaign(project, front, trouble, events=""):
    """The first event makes the file `trouble`, and the trouble lasts while that is there."""
    flag, starts = project.folder / "trouble", project.folder / "starts"
    server = front(lambda call: trouble(call) if flag.exists() else None)
    cases = f"""*)
        [ -e {starts} ] || touch {flag}
        echo $SRMFLOW_EVENT:$SRMFLOW_ATTEMPT >> {starts}; head -c 100000 /dev/zero > out; exit;;
    """
    rest = f'{step()}[transfer]\npatience = 0.2\nclient = "native"'
    write_campaign(
        project, 3, cases, f"retries = 0\nmax_jobs = 1\n{events}", rest, server.url(f"{time.time_ns()}")
    )
    return flag, starts


def waits_it_out(project, flag, starts, *command):
    """A scheduler may have sent off a task's first job before it hears of the downtime, but no second one."""

    def waiting():
        return next(filter(None, map(downtime.current, plan_folders(loaded))), None)

    def status_at_rest():
        status = project.json("status", status=3 if "503" in waiting().message else 0)
        return status if status["waiting"] == 4 else None

    loaded = load(project)
    with ThreadPoolExecutor() as threads:
        run = threads.submit(project, *command)
        try:
            since = until(lambda: run.done() or waiting()).since
            until(lambda: waiting().asked > since + 8)
            status, during = until(status_at_rest), starts.read_text().split()
        finally:
            flag.unlink()
        assert "4 of 4 tasks done" in run.result().stdout
    assert (status["down_since"], status["failed"], status["running"]) == (since, 0, 0)
    assert [start[-1] for start in starts.read_text().split()] == ["0"] * (len(during) + 3)
    (folder,) = plan_folders(loaded)
    results = journal.read_journal(folder)
    assert {one.cause for one in results} == {"downtime", ""}
    assert set(Counter(one.task for one in results if one.cause).values()) == {1}


@pytest.mark.parametrize("trouble", [down, full])
def test_run_waits(project, front, trouble):
    waits_it_out(project, *campaign(project, front, trouble), "run")


def test_a_dag_waits(project, front, pool):
    project.env = pool.env
    waits_it_out(project, *campaign(project, front, down), "submit", "--wait")


def test_slurm_waits(project, front, slurm):
    project.env = slurm.env
    waits_it_out(project, *campaign(project, front, down), "submit", "--wait")


def gives_up(project, starts, *command):
    assert "still down or full after max_idle (6 s)" in project(*command, status=1).stderr
    assert len(starts.read_text().split()) < 3  # DAGMan submits the next before it judges the first


def test_max_idle_ends_the_wait_of_run(project, front):
    gives_up(project, campaign(project, front, full, "max_idle = 6")[1], "run")


def test_max_idle_ends_the_wait_of_a_dag(project, front, pool):
    project.env = pool.env
    gives_up(project, campaign(project, front, full, "max_idle = 6")[1], "submit", "--wait")


def test_a_failure_is_not_excused_while_the_storage_works(project, front):
    server = front(lambda call: Reply(503) if call.method == "PUT" and ".dat" in call.path else None)
    write_campaign(
        project, 1, "", "retries = 1", "[transfer]\npatience = 0.2", server.url(f"{time.time_ns()}")
    )
    project("run", status=1)
    (folder,) = plan_folders(load(project))
    assert [(one.attempt, one.cause) for one in journal.read_journal(folder)] == [
        (0, "storage"),
        (1, "storage"),
    ]


def test_a_failure_is_excused_if_the_storage_came_back_while_it_was_judged(project, front):
    """A second job's judge finds the storage down, while the first one's question is still on its way."""
    during_next_call = []

    def rule(call):
        if during_next_call:
            return during_next_call.pop()()
        return Reply(503) if is_down else None

    def judge_the_second():
        nonlocal is_down
        is_down = True
        assert downtime.excuses(folder, [second])
        is_down = False

    is_down = False
    write_campaign(project, 2, "", "", '[transfer]\nclient = "native"', front(rule).url(f"{time.time_ns()}"))
    project("run")
    (folder,) = plan_folders(load(project))
    first, second = (failed(number, cause="storage", started=time.time()) for number in range(2))
    during_next_call.append(judge_the_second)
    assert downtime.excuses(folder, [first])
    assert (first.cause, second.cause) == ("downtime", "downtime")
