"""`srmflow run`: its jobs are forks of a warm worker, and must be as far apart as fresh ones."""

import os
import subprocess
import sys

from support.campaigns import minimal
from support.troubles import write_campaign

from srmflow.runners import journal


def stories(project):
    found = {}
    for result in journal.read_journal(max(project.folder.glob(".srmflow/*/plan-*"))):
        found.setdefault(result.task, []).append(result.cause or result.status)
    return found


def test_a_job_inherits_nothing_from_the_one_before_and_a_kill_costs_one_attempt(project):
    project.env = {"HERE": str(project.folder)}
    cases = """
        events/0:0) kill -KILL $PPID; sleep 600;;
        events/1:0) kill -KILL $(cut -d' ' -f4 /proc/$PPID/stat);;
        events/2:0) kill -TERM $PPID; sleep 600;;
        events/[34]:0) mkdir ../litter || exit
            (ls /proc/self/fd; grep -E 'Sig(Blk|Ign)' /proc/self/status; cat) >$HERE/$SRMFLOW_EVENT;;
    """
    write_campaign(project, 5, cases)
    project("run")
    assert stories(project) == {
        "events/0": ["signal", "done"],
        "events/1": ["done", "signal", "skipped"],
        "events/2": ["interrupted", "done"],
        "events/3": ["done"],
        "events/4": ["done"],
    }
    script = "ls /proc/self/fd; grep -E 'Sig(Blk|Ign)' /proc/self/status"
    fresh = subprocess.check_output(["sh", "-c", script], text=True)
    assert [(project.folder / name).read_text() for name in "34"] == [fresh, fresh]


def test_a_full_state_folder_stops_the_run_and_loses_no_result(project):
    fill = f"events/1:*) cat /dev/zero >{project.folder}/.srmflow/full;;"
    write_campaign(project, 60, fill)
    (project.folder / ".srmflow").mkdir()
    script = f"mount -t tmpfs -o size=8m none .srmflow && exec {sys.executable} -m srmflow run"
    ended = subprocess.run(
        ["unshare", "-rm", "sh", "-c", script], cwd=project.folder, capture_output=True, text=True
    )
    assert ended.returncode == 2
    assert "No space left on device" in ended.stderr
    assert "state_dir" in ended.stderr
    assert "Traceback" not in ended.stderr
    assert {"0.dat", "1.dat"} <= set(os.listdir(project.folder / "store"))
    assert "events/1" not in project.missing()


def test_a_missing_shared_input_is_said_at_once(project):
    minimal(project, 'inputs = { table = "tables/eos" }')
    assert "tables/eos does not exist" in project("run", status=2).stderr
    assert not list(project.folder.glob(".srmflow/*/plan-*"))
    assert "missing-input" in project("run", "--no-check", status=1).stderr
