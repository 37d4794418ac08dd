"""A first submit finds out that its tasks are short, and packs those that still wait."""

import subprocess
import time
from types import SimpleNamespace

import pytest
from support.campaigns import minimal, plan
from support.dags import Campaigns
from support.troubles import failed, step, succeeded

from srmflow.runners import journal
from srmflow.runners.condor import layout, packing
from srmflow.runners.condor.dag import write_dag
from srmflow.runners.policy import scouts
from srmflow.runners.policy.breaker import Running
from srmflow.worker.stagger import OUTCOMES

SCOUTS = range(0, 301, 20)


def sent(project, more="", alone=()):
    minimal(project, more, count=301)
    made, scoutings = scouts.sent_ahead(plan(project), {"events": 3600}, alone)
    scouts.begin(project.folder, scoutings)
    return made.nodes


def look(project, results, running=(), queued=range(301)):
    journal.append(project.folder, results)
    (project.folder / OUTCOMES).write_text("d" * 16)
    waiting = [f"events/{number}" for number in queued if number not in SCOUTS]
    with scouts.look(project.folder, waiting, running) as wanted:
        return wanted


def test_scouts_from_all_over_go_first_and_every_task_has_its_job(project):
    *events, flow = sent(project, step())
    assert [node.tasks for node in events[:17]] == [(f"events/{number}",) for number in (*SCOUTS, 1)]
    assert len({node.tasks for node in events}) == 301
    assert flow.parents == list(range(301))


def test_short_scouts_pack_all_but_the_head_of_the_queue(project):
    sent(project, alone={"events/19"})
    running = [Running("events/0", "a", time.time() + 3600)] * 8
    wanted = look(project, [succeeded(number, ended=0.1) for number in SCOUTS], running)
    packed = [f"events/{number}" for number in range(9, 301) if number not in (*SCOUTS, 19)]
    assert [task for tasks in wanted for task in tasks] == packed[: sum(map(len, wanted))]
    assert (len(wanted), max(map(len, wanted))) == (18, 16)
    (project.folder / OUTCOMES).write_text("d" * 301)
    assert not scouts.is_due(project.folder)


def test_tasks_that_were_not_queued_yet_are_packed_at_a_later_look(project):
    sent(project)
    first = look(project, list(map(succeeded, SCOUTS)), queued=range(100))
    (project.folder / OUTCOMES).write_text("d" * 20)
    assert scouts.is_due(project.folder)
    second = look(project, [], queued=range(100, 301))
    assert sum(map(len, first + second)) == 301 - len(SCOUTS)


@pytest.mark.parametrize(
    ("last", "running", "looks_again"),
    [
        ([], [], True),
        ([failed(300)], [], True),
        ([succeeded(300, ended=3600)], [], False),
        ([succeeded(300), succeeded(1, ended=16)], [], False),
        ([succeeded(300)], [Running("events/1", "a", 1)], True),
    ],
)
def test_nothing_is_packed_while_a_task_may_be_long(project, last, running, looks_again):
    sent(project)
    assert look(project, [*map(succeeded, SCOUTS[:-1]), *last], running) == []
    assert not scouts.is_due(project.folder)
    (project.folder / OUTCOMES).write_text("d" * 301)
    assert scouts.is_due(project.folder) == looks_again


def test_only_tasks_that_the_same_jobs_wait_for_share_one(project):
    *_, top = nodes = sent(project, f'{step()}batch = 50\nmerge = ["true"]\n')
    merges = [{nodes[parent].tasks[0] for parent in nodes[merge].parents} for merge in top.parents]
    assert merges[1] == {f"events/{number}" for number in range(50, 100)}
    wanted = look(project, list(map(succeeded, SCOUTS)))
    assert len(wanted) > 16
    assert all(any(merge.issuperset(tasks) for merge in merges) for tasks in wanted)


@pytest.mark.parametrize(
    ("bundle", "status", "tried", "verdict"),
    [
        ("", -1002, 0, 0),  # another job has its task
        ("events/0 events/1", -1002, 0, layout.RETRY),
        ("events/0", -1002, 0, layout.RETRY),  # the packing died half way
        ("events/0", 0, 0, 0),  # it had just started
        ("events/0 events/1", 0, 0, layout.RETRY),  # the DAG was submitted again
        ("events/0 events/1", 0, 1, 0),
    ],
)
def test_a_job_that_was_taken_back_is_no_attempt(project, bundle, status, tried, verdict):
    minimal(project, "retries = 0")
    folder = write_dag(plan(project)).parent
    layout.bundle_file(folder, "events:0").write_text(bundle)
    arguments = ["events:0", "7.0", status, tried, layout.REPEATS, "strict", 0]
    assert subprocess.call(["sh", layout.POST, *map(str, arguments)], cwd=folder) == verdict
    assert not journal.read_journal(folder)
    if verdict:
        assert (
            (folder / "learned/events:0.inc").read_text().endswith(f"attempt = 0\nsrmflow_tasks = {bundle}\n")
        )
        assert layout.tasks_of(folder, "events:0") == bundle.split()


def test_a_job_that_ends_just_before_the_hold_does_not_stop_the_packing(project, monkeypatch):
    def condor(program, *arguments):
        called.append(program)
        if program == "condor_hold":
            post = ["sh", layout.POST, "events:0", "7.0", "0", "0", str(layout.REPEATS), "strict", "0"]
            subprocess.run(post, cwd=folder, check=True)

    minimal(project)
    folder, called = write_dag(plan(project)).parent, []
    (folder / "pulse.events").write_text(f"{2**40}\n")  # so that the script asks no scheduler
    held = [SimpleNamespace(tasks=(f"events/{number}",)) for number in (1, 2)]
    monkeypatch.setattr(packing, "condor", condor)
    monkeypatch.setattr(packing, "queued_jobs", lambda constraint: held)
    packing._pack(folder, "true", [["events/0", "events/1", "events/2"]], ["7", "8", "9"])
    assert called == ["condor_hold", "condor_rm"]
    assert layout.tasks_of(folder, "events:1") == ["events/1", "events/2"]


def test_on_the_pool_each_task_runs_once_and_packing_spends_no_retry(pool, tmp_path):
    two_slots = 'regexp("^node[12]", Machine) && SlotID == 1'
    toml = f"count = 100\nretries = 1\ncondor.requirements = '{two_slots}'\n{step()}"
    script = f"echo $1 >> {tmp_path}/ran; [ $1.$SRMFLOW_ATTEMPT != 95.0 ] && echo $1 > out"
    (tmp_path / "ran").touch()
    (tmp_path / "ran").chmod(0o666)
    with Campaigns(pool, tmp_path) as campaigns:
        campaign = campaigns.new("scouted", toml, script).start()
        assert campaign.finished
    assert sorted(map(int, (tmp_path / "ran").read_text().split())) == sorted([*range(100), 95])
    assert [one.task for one in campaign.attempts() if one.status == "failed"] == ["events/95"]
    assert campaign.story("flow") == ["done"]
    assert len((campaign.plan / journal.JOURNAL).read_text().splitlines()) < 90
