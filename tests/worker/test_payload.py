"""Every way in which a payload can end, and what the worker then reports and leaves behind."""

import signal
import subprocess

import pytest
from support.workers import PAUSE, WRITE, outputs_of

# `timeout` moves to a process group of its own.
_HELPERS = (
    "sleep 600 & timeout 600 sh -c 'touch helping; sleep 600' & until [ -e helping ]; do sleep 0.05; done"
)


@pytest.mark.parametrize(
    ("script", "flags", "status", "phase", "message"),
    [
        (f"{WRITE}; exit 3", [], 10, "payload", "the payload exited with status 3"),
        (f"{WRITE}; kill -SEGV $$", [], 11, "payload", "killed by signal 11"),
        ("echo a >a", [], 13, "validate", "the payload did not write b"),
        ("echo a >a; touch b", [], 14, "validate", "the payload left b empty"),
        (WRITE, ["--validate=grep -q absent a"], 15, "validate", "the validate command exited with status 1"),
        (WRITE, ["--validate=./nothing"], 12, "validate", "cannot start ./nothing"),
        ("sleep 600", ["--max-runtime=0.2"], 16, "payload", "more than max_runtime"),
        (WRITE, ["--in=x=nothing"], 20, "stage-in", "nothing does not exist"),
        (WRITE, ["--out=c=../c"], 2, "stage-in", "leaves its root"),
        (WRITE, ["--out=c=a"], 2, "stage-in", "a"),
        (WRITE, ["--optional=c"], 2, "stage-in", "no --out is named c"),
        (WRITE, ["--out=*.dat=all/"], 2, "stage-in", "also other ids' files"),
        (WRITE, ["--stdout=."], 2, "payload", "cannot send the payload's output"),
        (WRITE, ["--validate=rm a"], 15, "validate", "the validate command removed a"),
        (f"{WRITE}; mkdir d; ln -s / d/l", ["--out=d/=d1/"], 15, "validate", "d/l is a link to a folder"),
        (WRITE, ["--timeout=0"], 2, "stage-in", "cannot be 0"),
    ],
)
def test_a_failure_is_named_and_stores_nothing(script, flags, status, phase, message, site):
    result = site.start("folder", script, *flags).ends(status)
    assert (result["status"], result["phase"], result["storage_retries"]) == ("failed", phase, 0)
    assert message in result["message"]
    assert result["host"]
    assert not list(site.folder.iterdir())


def test_the_end_of_standard_error_is_kept_and_all_of_it_passed_on(site):
    job = site.start("folder", "seq 100000 >&2; exit 1")
    assert job.ends(10)["stderr"].endswith("99999\n100000\n")
    assert job.log.startswith("".join(f"{line}\n" for line in range(1, 100001)))


def test_an_event_may_rightly_produce_nothing(site):
    arguments = ("srm", "touch a", "--allow-empty=a", "--optional=b")
    site.start(*arguments).ends()
    assert site.stored() == {"a": b""}
    assert site.is_done()
    assert site.start(*arguments).ends()["status"] == "skipped"


def test_standard_output_can_be_an_output(site):
    site.start(
        "folder", 'echo "$SRMFLOW_TASK $SRMFLOW_ATTEMPT"; echo e >&2', "--stdout=a", "--stderr=b"
    ).ends()
    assert site.stored() == {"a": b"events/1 0\n", "b": b"e\n"}


def test_background_processes_end_with_the_payload(site):
    site.start("folder", f"{_HELPERS}; {WRITE}").ends()
    assert site.stored() == outputs_of(1)


def test_nothing_outlives_a_killed_worker(site):
    job = site.start("srm", f"{_HELPERS}; {PAUSE}").paused()
    assert len(job.processes()) >= 6
    job.process.kill()
    result = job.ends(-signal.SIGKILL)
    assert (result["status"], result["phase"]) == ("running", "payload")


@pytest.mark.parametrize("name", ["TERM", "INT", "HUP", "XCPU"])
def test_an_eviction_reaches_the_payload_and_its_outputs_do_not_count(name, site):
    job = site.start("srm", f"trap '{WRITE}; exit 0' {name}; {_HELPERS}; {PAUSE}").paused()
    job.process.send_signal(signal.Signals[f"SIG{name}"])
    result = job.ends(50)
    assert (result["cause"], result["message"]) == ("interrupted", f"the worker was stopped by SIG{name}")
    assert (job.folder / "a").exists()
    assert not list(site.folder.iterdir())


def test_a_user_signal_is_the_payloads_business(site):
    site.grid.srm.inject("PrepareToPut", fault="hang")
    job = site.start("srm", f"trap 'touch resume' USR1; {PAUSE}; {WRITE}").paused()
    job.process.send_signal(signal.SIGUSR1)
    job.until(site.grid.srm.hung).process.send_signal(signal.SIGUSR1)
    site.grid.srm.reset()
    assert job.ends()["status"] == "done"


@pytest.mark.parametrize(
    ("text", "program", "message"),
    [
        ("#!/bin/sh\r\ntrue\r\n", "./job.sh", "Windows (CRLF) line ends"),
        ("#!/no/such/shell\n", "./job.sh", "the interpreter that it names does not exist"),
        ("#!/bin/sh\n", "job.sh", "Write ./job.sh"),
    ],
)
def test_a_script_that_cannot_start(text, program, message, bundle, tmp_path):
    (tmp_path / "job.sh").write_bytes(text.encode())
    (tmp_path / "job.sh").chmod(0o755)
    command = [bundle, "--storage=out", "--id=1", "--out=a=a", "--", program]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert ended.returncode == 12
    assert message in ended.stderr


def test_a_pattern_takes_only_the_payloads_files(site):
    script = 'touch _condor_stdout "$X509_USER_PROXY"; ln -s "$X509_USER_PROXY" proxy; echo 1 >a.json'
    site.start("folder", script, "--out=*=1/", "--max-runtime=999999999d", outputs="").ends()
    assert [path.name for path in (site.folder / "1").iterdir()] == ["a.json"]


def test_a_folder_at_an_outputs_path_stays_where_it_is(site):
    (site.folder / "a").mkdir()
    assert "a is a folder" in site.start("srm").ends(2)["message"]
    assert not site.runs
    (site.folder / "a").rmdir()
    job = site.start("srm", f"{PAUSE}; {WRITE}").paused()
    (site.folder / "a").mkdir()
    assert "a is a folder" in job.resume().ends(2)["message"]
    assert not site.hidden("aside")


@pytest.mark.parametrize("mirrors", [["in"], ["gone", "in"]])
def test_a_local_file_in_the_way_of_an_input_is_set_aside(project, mirrors):
    for name, text in {"store/in/same": "=", "store/in/x": "0.0202", "d/same": "=", "d/x": "0.0121"}.items():
        project.write(name, text)
    inputs = [f"--in=d/={mirror}" for mirror in mirrors]
    project("wrap", "--storage=store", "--id=1", *inputs, "--out=a=a", "--", "cp", "d/x", "a")
    assert (project.folder / "store/a").read_text() == "0.0202"
    assert [path.read_text() for path in project.folder.glob("d/.*aside*")] == ["0.0121"]


@pytest.mark.parametrize("result", [".", "", "gone/result.json"])
def test_a_result_file_that_cannot_be_written_is_refused(project, result):
    ended = project(
        "wrap", "--storage=s", "--id=1", "--out=a=a", f"--result={result}", "--", "true", status=2
    )
    assert "names no file" in ended.stderr
