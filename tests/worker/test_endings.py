"""What a payload leaves when it ends: writers that are still at work, modes, and all that it has printed."""

import base64
import gzip
import hashlib
import json
import os
import signal
import subprocess
import threading

import pytest
from support.campaigns import minimal, stored, work
from support.expect import eventually

from srmflow.storage.parallel import in_background, parallel_map
from srmflow.worker import payload, signals, streams, writers
from srmflow.worker.causes import Failure


def run(project, script, more="", **keys):
    project.write("job.sh", f"#!/bin/bash\n{script}\n")
    minimal(project, f'ship = ["job.sh"]\n{more}', count=1, command='["./job.sh"]', **keys)
    work(project)


@pytest.mark.parametrize(
    ("script", "more"),
    [
        ("seq 300000 > >(gzip -9 >out)", ""),
        ("seq 300000 > >(sort -n | gzip >draft; mv draft out)", ""),
        ("exec 3>out; seq 300000 | gzip -9 >&3 &", ""),
        ("seq 300000 > >(sort -n | gzip)", 'stdout = "out"'),
        ("exec 3>out; setsid -w sh -c 'sh -c \"sleep 0.3; seq 300000 | gzip\" >&3 2>&3 &'", ""),
    ],
)
def test_writers_that_outlive_the_command_are_waited_for(script, more, project, monkeypatch):
    monkeypatch.setattr(writers, "_DRAINING_PATIENCE", 60)
    run(project, script, more)
    assert gzip.decompress((project.folder / "store/ev0.out").read_bytes()).endswith(b"\n300000\n")


def test_a_writer_that_never_ends_fails_the_task(project, monkeypatch):
    monkeypatch.setattr(writers, "WRITERS_PATIENCE", 0.05)
    with pytest.raises(Failure, match="was still writing out"):
        run(project, "exec 3>out; echo a >&3; sleep 600 &")
    assert not (project.folder / "store/ev0.out").exists()


def test_a_helper_that_holds_no_output_is_ended(project):
    run(project, "sleep 600 >other & sleep 600 | cat & echo a", 'stdout = "out"')
    assert stored(project, "ev0.out") == "a\n"


def test_a_crash_inside_a_script_is_named(project):
    with pytest.raises(Failure, match=r"status 139, as after signal 11 \(Segmentation fault\)"):
        run(project, "sh -c 'kill -SEGV $$'; exit")


def test_a_folder_arrives_as_it_was_left(project):
    step = """
    [steps.use]
    after = ["events"]
    command = ["sh", "-c", "cd srmflow-inputs/events/0/d && ./run && stat -c '%a %F' key no/thing"]
    stdout = "out"
    outputs = { out = "use.txt" }
    """
    script = (
        "umask 22; mkdir -p d/no/thing; echo 'echo ran' >d/run; chmod +x d/run; echo >d/key; chmod 600 d/key"
    )
    umask = os.umask(0o22)
    try:
        run(project, script, step, outputs='{ "d/" = "d{event}/" }')
    finally:
        os.umask(umask)
    assert stored(project, "use.txt") == "ran\n600 regular file\n755 directory\n"


@pytest.mark.parametrize("more", ["", 'stdout = "log"\nstderr = "log"'])
def test_the_log_has_what_was_printed_without_credentials(more, project, capfd):
    rule = "=" * 120
    script = (
        f"printf https://me:HUN; echo TER2@example.org; echo 'x?token=HUNTER2' >&2; echo {rule}; echo >out"
    )
    run(project, script, more)
    printed = "".join(capfd.readouterr())
    assert "HUN" not in printed
    assert sorted(printed.split()) == [rule, "https://me:[redacted]@example.org", "x?token=[redacted]"]


def test_hashes_paths_and_long_names_stay_in_the_log(project, capfd):
    lines = [
        "9fe9d42b547f29baadf2db83297e430b3f25fa44",
        hashlib.sha512().hexdigest(),
        "/home/me/analysis/run3/output/merged/histograms",
        "/store/mc/RunIISummer20UL18NanoAODv9/DYJetsToLL/NANOAODSIM/2430000",
        "DYJetsToLL_M-50_TuneCP5_13TeV-madgraphMLM-pythia8_" * 3,
    ]
    key = base64.b64encode(hashlib.sha384().digest()).decode()
    run(project, f"printf '%s\\n' {' '.join(lines)} {key}; echo >out")
    assert capfd.readouterr().out.split() == [*lines, "[redacted]"]


def test_of_endless_output_the_head_and_the_tail_are_kept(project, capfd, monkeypatch):
    monkeypatch.setattr(streams, "KEPT", 1000)
    run(project, "seq 1000000; echo >out")
    lines = capfd.readouterr().out.splitlines()
    numbers = [line for line in lines if line.isdigit()]
    [gap] = [int(line.split()[1].replace(",", "")) for line in lines if "left out here" in line]
    assert (numbers[0], numbers[-1]) == ("1", "1000000")
    assert len(numbers) < 20000
    assert gap + sum(len(number) + 1 for number in numbers) == 6888896


def test_a_file_that_cannot_be_read_is_no_full_disk(bundle, tmp_path):
    assert subprocess.run([bundle, "job", "job.json", "events/0"], cwd=tmp_path).returncode == 44
    [result] = json.loads((tmp_path / "srmflow-result.json").read_text())["results"]
    assert result["cause"] == "system"
    assert f"No such file or directory: '{tmp_path}/job.json'" in result["message"]


@pytest.fixture
def workers_signals():
    before = {number: signal.getsignal(number) for number in (*signals.ENDING, *signals.PASSED_ON)}
    signals.raise_on_signals()
    yield
    for number, handler in before.items():
        signal.signal(number, handler)


@pytest.mark.usefixtures("workers_signals")
def test_a_signal_in_the_payloads_first_moment_is_passed_on(tmp_path, monkeypatch):
    def slow_start(*arguments, real=payload._carry_streams):
        eventually((tmp_path / "told").exists)
        return real(*arguments)

    monkeypatch.setattr(payload, "_carry_streams", slow_start)
    script = "trap 'exit 85' TERM; kill -TERM $PPID; touch told; while sleep 0.05; do :; done"
    ending = payload.execute(payload.Command(["sh", "-c", script], tmp_path, checkpoint_status=85))
    assert (ending.status, ending.interruption.number) == (85, signal.SIGTERM)


@pytest.mark.usefixtures("workers_signals")
def test_a_signal_that_reaches_another_thread_is_passed_on(tmp_path):
    def take_signal():
        eventually((tmp_path / "ready").exists)
        signal.pthread_kill(threading.get_ident(), signal.SIGTERM)

    threading.Thread(target=take_signal).start()
    script = "trap 'exit 85' TERM; sleep 0.2; touch ready; sleep 60 & wait"
    ending = payload.execute(payload.Command(["sh", "-c", script], tmp_path, checkpoint_status=85))
    assert (ending.status, ending.interruption.number) == (85, signal.SIGTERM)


@pytest.mark.usefixtures("workers_signals")
@pytest.mark.parametrize(
    "wait_for",
    [lambda call: parallel_map(call, [True, False], 2), lambda call: in_background(lambda: call(True))()],
)
def test_a_signal_that_reaches_a_hanging_transfer_stops_the_worker(wait_for):
    over, gave_up = threading.Event(), []

    def transfer(hangs):
        if hangs:
            over.wait(0.2)
            signal.pthread_kill(threading.get_ident(), signal.SIGTERM)
            gave_up.append(not over.wait(20))

    with pytest.raises(signals.Interrupted):
        wait_for(transfer)
    over.set()
    assert not any(gave_up)
