"""A payload that saves its state, and every way of starting it again."""

import zlib
from time import monotonic

import pytest
from support.campaigns import minimal, plan, stored, work

from srmflow.runners.condor.dag import write_dag
from srmflow.storage.settings import Transfer
from srmflow.storage.store import connect
from srmflow.tasks.spec import Checkpoint
from srmflow.worker.causes import Failure
from srmflow.worker.checkpoint import RequeueTimer, Resumable, saved
from srmflow.worker.payload import Command, Ending

# It asks for a checkpoint after each of its first three steps, and dies where a file `die.N` tells it to.
PAYLOAD = """#!/bin/sh
n=$(($(cat state/n 2>/dev/null || echo 0) + 1))
echo $n >>../../trace
[ -e ../../die.$n ] && rm ../../die.$n && exit 1
mkdir -p state; echo $n >state/n
echo "step $n seed $SRMFLOW_SEED" | tee -a out
[ $n = 4 ] || exit 85
"""
UNBROKEN = "".join(f"step {step} seed 1\n" for step in (1, 2, 3, 4))


class Counting:
    def __init__(self, project, more='checkpoint = { files = ["sta*"] }'):
        self.project = project
        project.write("job.sh", PAYLOAD.replace("../..", str(project.folder)))
        outputs = '{ out = "ev{event}.out", log = "ev{event}.log" }'
        more = f'ship = ["job.sh"]\nstdout = "log"\n{more}'
        minimal(project, more, count=1, command='["./job.sh"]', outputs=outputs)

    def dies_at(self, step):
        self.project.write(f"die.{step}", "")
        with pytest.raises(Failure, match="status 1"):
            work(self.project)
        return self

    def checkpoints(self):
        return sorted((self.project.folder / "store/_srmflow/_checkpoints").glob("*/*/*"))

    def finishes(self):
        """The steps that ran, in all attempts."""
        work(self.project)
        assert stored(self.project, "ev0.out") == stored(self.project, "ev0.log") == UNBROKEN
        assert not self.checkpoints()
        return "".join((self.project.folder / "trace").read_text().split())


def test_another_attempt_goes_on_from_the_last_one_with_its_outputs(project):
    counting = Counting(project).dies_at(2).dies_at(4)
    assert len(counting.checkpoints()) == 2
    assert counting.finishes() == "122344"


@pytest.mark.parametrize("tear", [lambda data: data[:100], lambda data: data.replace(b"step", b"stop")])
def test_a_torn_one_falls_back_to_the_one_before(tear, project):
    counting = Counting(project).dies_at(4)
    newest = counting.checkpoints()[-1]
    newest.write_bytes(tear(newest.read_bytes()))
    assert counting.finishes() == "123434"


def test_what_it_was_given_and_has_deleted_stays_deleted(project):
    for name in "abc":
        project.write(f"todo/{name}", name)
    script = f"""#!/bin/sh
        next=$(ls todo | head -1); [ "$next" ] || exit 0
        [ $next = c ] && rm {project.write("die", "")} && exit 1
        cat todo/$next >>out; rm todo/$next; exit 85"""
    project.write("job.sh", script)
    more = 'ship = ["job.sh", "todo"]\ncheckpoint = { files = ["todo"] }'
    minimal(project, more, count=1, command='["./job.sh"]')
    with pytest.raises(Failure, match="status 1"):
        work(project)
    work(project)
    assert stored(project, "ev0.out") == "abc"


def test_one_from_other_code_is_not_used(project):
    counting = Counting(project).dies_at(3)
    project.edit("job.sh", "mkdir", "true; mkdir")
    assert counting.finishes() == "1231234"


def test_one_from_other_inputs_is_not_used(project):
    assert zlib.adler32(b"0.0121") == zlib.adler32(b"0.0202")
    project.write("store/in0", "0.0121")
    counting = Counting(project, 'checkpoint = { files = ["state"] }\ninputs = { in = "in{event}" }').dies_at(
        3
    )
    project.write("store/in0", "0.0202")
    assert counting.finishes() == "1231234"


def test_one_whose_name_has_no_digest_of_the_inputs_is_used(project):
    counting = Counting(project).dies_at(2)
    [file] = counting.checkpoints()
    parts = file.name.split("~")
    file.rename(file.with_name("~".join(parts[:3] + parts[4:])))
    assert counting.finishes() == "12234"


@pytest.mark.parametrize("target", ["$PWD/ck/$n", "$PWD/elsewhere.$n"])
def test_a_link_by_full_path_holds_in_the_next_attempts_folder(target, project):
    script = f"""#!/bin/sh
        n=$(($(cat ck/newest 2>/dev/null || echo 0) + 1))
        [ $n = 3 ] && rm {project.write("die", "")} 2>/dev/null && exit 1
        mkdir -p ck; echo $n >{target}; ln -sf {target} ck/newest; echo $n >>out
        [ $n = 4 ] || exit 85"""
    project.write("job.sh", script)
    minimal(project, 'ship = ["job.sh"]\ncheckpoint = { files = ["ck"] }', count=1, command='["./job.sh"]')
    with pytest.raises(Failure, match="status 1"):
        work(project)
    work(project)
    assert stored(project, "ev0.out").split() == ["1", "2", "3", "4"]


def test_the_limit_holds_over_all_attempts_and_can_be_raised(project):
    counting = Counting(project, 'checkpoint = { files = ["state/"], limit = 1 }')
    for _ in range(2):
        with pytest.raises(Failure, match="over 1 checkpoints") as raised:
            work(project)
    assert raised.value.cause == "checkpoints"
    project.edit("srmflow.toml", "limit = 1", "limit = 3")
    assert counting.finishes() == "1234"


def test_asking_for_one_without_its_files_fails(project):
    Counting(project, 'checkpoint = { files = ["other"] }')
    with pytest.raises(Failure, match="wrote none of other"):
        work(project)


@pytest.mark.parametrize("files", ["", 'transfer_checkpoint_files = "state, other"'])
def test_htcondors_own_commands_ask_for_the_same(files, project):
    assert Counting(project, f"[condor]\ncheckpoint_exit_code = 85\n{files}").dies_at(3).finishes() == "12334"


def test_redo_starts_a_task_from_nothing(project):
    counting = Counting(project).dies_at(3)
    assert "Removed the checkpoints of events/0" in project("redo", "0").stderr
    assert counting.finishes() == "1231234"


@pytest.mark.parametrize(("status", "cause"), [(85, "interrupted"), (-15, "time")])
def test_a_job_leaves_in_time_for_free_only_if_it_has_got_on(status, cause, tmp_path):
    def told_to_stop(command):
        assert command.max_runtime <= 100
        (command.folder / "state").touch()
        return Ending(status, timed_out=True)

    with connect(str(tmp_path / "store"), Transfer()) as store:
        resumable = Resumable(
            store, "events/0", Checkpoint(("state",), 85, 9), "key", RequeueTimer(100, monotonic())
        )
        with pytest.raises(Failure) as raised:
            resumable.run(told_to_stop, Command(["job"], tmp_path, max_runtime=1000))
        assert (raised.value.cause, len(saved(store, "events/0"))) == (cause, status == 85)


@pytest.mark.parametrize(
    ("keys", "site", "seconds"), [(', requeue_after = "1h"', "", 3600), ("", '"+MaxRuntime" = 1000', 900)]
)
def test_it_leaves_when_told_or_before_the_sites_time_is_up(keys, site, seconds, project):
    Counting(project, f'checkpoint = {{ files = ["state"]{keys} }}\n[condor]\n{site}')
    assert f" --requeue-after {seconds}.000 " in write_dag(plan(project)).with_name("events.sub").read_text()


def test_a_job_that_finds_its_task_done_removes_those_that_were_left(project):
    counting = Counting(project).dies_at(2)
    [file] = counting.checkpoints()
    content = file.read_bytes()
    counting.finishes()
    file.write_bytes(content)
    assert work(project, "events/0") == counting.checkpoints() == []


def test_clean_removes_only_those_of_done_tasks(project):
    counting = Counting(project).dies_at(2)
    [file] = counting.checkpoints()
    content = file.read_bytes()
    assert not project.json("clean", "--older-than", "0", "--force", "--yes")["files"]
    counting.finishes()
    file.write_bytes(content)
    assert [one["kind"] for one in project.json("clean", "--older-than", "0", "--yes")["files"]] == [
        "checkpoint"
    ]
    assert not counting.checkpoints()
