"""`srmflow run`: one worker takes job after job, and they must be as far apart as with fresh ones."""

import json
import os
import re
import subprocess
import sys

import pytest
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
        events/1:0) exit 1;;
        events/2:0) ;;
        events/5:0) kill -TERM $PPID; sleep 600;;
        events/[34]:0) mkdir ../litter || exit
            (ls /proc/self/fd; grep -E 'Sig(Blk|Ign)' /proc/self/status; cat) >$HERE/$SRMFLOW_EVENT;;
    """
    write_campaign(project, 6, cases, rest='[condor]\ngetenv = "HERE"')
    project("run")
    assert stories(project) == {
        "events/0": ["signal", "done"],
        "events/1": ["payload", "done"],
        "events/2": ["done"],
        "events/3": ["done"],
        "events/4": ["done"],
        "events/5": ["interrupted", "done"],
    }
    script = "ls /proc/self/fd; grep -E 'Sig(Blk|Ign)' /proc/self/status"
    fresh = subprocess.check_output(["sh", "-c", script], text=True)
    assert [(project.folder / name).read_text() for name in "34"] == [fresh, fresh]


@pytest.mark.parametrize(
    ("deed", "jobs"),
    [
        ("os.environ.update(LEFT='1'); signal.signal(15, signal.SIG_IGN)", 2),
        ("threading.Thread(target=threading.Event().wait, daemon=True).start()", 1),
        ("b'x' * (64 << 20)", 1),
    ],
)
def test_a_worker_takes_another_job_only_if_it_is_as_good_as_new(tmp_path, deed, jobs):
    script = f"""if True:
        import os, signal, threading
        from srmflow.worker.slot import serve
        def work(arguments):
            print(os.environ.get("LEFT"), signal.getsignal(15) is signal.SIG_DFL, flush=True)
            {deed}
            return 0
        serve(work)
    """
    (tmp_path / "log").touch()
    request = json.dumps([[], str(tmp_path), str(tmp_path / "log")]) + "\n"
    subprocess.run(
        ["sh", "-c", '"$0" -c "$1"; exit', sys.executable, script], input=2 * request, text=True, check=True
    )
    assert (tmp_path / "log").read_text() == "None True\n" * jobs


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
    assert "missing-input" in project("run", "0", "--no-check", status=1).stderr


def test_a_retry_gets_more_time(project):
    write_campaign(project, 1, "*) sleep 600;;", "max_runtime = 0.5\nretries = 2\nmax_growth = 2")
    project("run", status=1)
    results = journal.read_journal(max(project.folder.glob(".srmflow/*/plan-*")))
    assert [re.search(r"max_runtime \(([\d.]+)", one.message)[1] for one in results] == ["0.5", "1", "1"]
