"""Manners."""

import contextlib
import os
import pty
import re
import signal
import subprocess
import sys
import time

import pytest
from support.campaigns import minimal
from typer.testing import CliRunner

import srmflow
from srmflow.cli.app import COMMANDS, build

COMMAND = [sys.executable, "-m", "srmflow"]


def on_terminal(project, *arguments, **env):
    ours, theirs = pty.openpty()
    env = {**os.environ, "TERM": "xterm-256color", "NO_COLOR": "", **env}
    with subprocess.Popen([*COMMAND, *arguments], cwd=project.folder, env=env, stdout=theirs, stderr=theirs):
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):
            while data := os.read(ours, 65536):
                shown += data
    os.close(ours)
    return shown.decode()


def has_colour(text):
    return re.search(r"\x1b\[(\d+;)*(3[0-8]|9[0-7])[;m]", text) is not None


@pytest.mark.parametrize("command", COMMANDS)
def test_each_help_has_an_example(project, command):
    assert re.search(rf"^  srmflow {command}\b", project(command, "--help").stdout, re.MULTILINE)


def test_the_help_keeps_to_the_words_of_the_glossary():
    app = build()
    shown = "".join(CliRunner().invoke(app, [name, "--help"]).stdout for name in COMMANDS if name != "wrap")
    assert "Run the missing tasks" in shown
    assert not re.findall(r"(?i)finished|retire|dropped|set\s+aside|description", shown)


def test_the_help_groups_the_commands_and_cuts_no_line_short(project):
    project.env = {"COLUMNS": "60"}
    shown = project("--help").stdout.partition("\nStart:\n")[2]
    entries = re.findall(r"^  (\w+) +(.*(?:\n   .*)*)", shown, re.MULTILINE)
    assert tuple(name for name, _ in entries) == tuple(COMMANDS)
    assert all(text.endswith(".") and not text.endswith("...") for _, text in entries)
    assert re.search(r"^Use the results:\n  fetch", shown, re.MULTILINE)


@pytest.mark.parametrize("arguments", [["export"], ["status", "--json"], ["schema"]])
def test_a_full_disk_under_the_answer_is_a_message(project, arguments):
    minimal(project)
    project.launcher = ("sh", "-c", '"$@" > /dev/full', "sh")
    said = project(*arguments, status=2).stderr
    assert said.endswith("srmflow: cannot write the answer: No space left on device\nSend it elsewhere.\n")


def test_version(project):
    assert project("--version").stdout == f"srmflow {srmflow.__version__}\n"


def test_a_terminal_gets_a_bar_and_a_pipe_none(project):
    minimal(project)
    shown = on_terminal(project, "run")
    assert "Running" in shown
    assert has_colour(shown)
    piped = project("audit")
    assert "\x1b" not in piped.stdout + piped.stderr


def test_no_color(project):
    minimal(project)
    shown = on_terminal(project, "run", NO_COLOR="1")
    assert "Running" in shown
    assert not has_colour(shown)


@pytest.mark.parametrize(
    ("arguments", "meant"),
    [(["audti"], "audit"), (["plan", "--mising"], "--missing"), (["run", "evnts"], "events")],
)
def test_did_you_mean(project, arguments, meant):
    minimal(project)
    said = project(*arguments, status=2).stderr
    assert re.search(rf"(Did you mean|Possible options:) '?{meant}", said)


def test_completion(project):
    project.env = {"_SRMFLOW_COMPLETE": "complete_bash", "COMP_WORDS": "srmflow au", "COMP_CWORD": "1"}
    assert project().stdout.split() == ["audit"]


@pytest.mark.parametrize("arguments", [("-v", "plan", "--missing"), ("plan", "--missing", "-v")])
def test_verbose_shows_storage_calls(project, arguments):
    minimal(project)
    assert "_srmflow/events/_0" in project(*arguments).stderr


def test_a_closed_pipe_is_no_error_to_report(project):
    arguments = ["missing", "--storage", project.folder, "--ids", "1-100000"]
    pipe = subprocess.PIPE
    with subprocess.Popen([*COMMAND, *arguments], stdout=pipe, stderr=pipe) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_ends_the_payload_and_keeps_what_is_done(project, number):
    mark = project.folder / "pid"
    script = f"echo 1 > out; test {{event}} = 0 || (echo $$ > {mark}.new; mv {mark}.new {mark}; sleep 600)"
    minimal(project, command=f'["sh", "-c", "{script}"]')
    with subprocess.Popen(
        [*COMMAND, "run"], cwd=project.folder, stderr=subprocess.PIPE, text=True, process_group=0
    ) as process:
        while not mark.exists():
            assert process.poll() is None
            time.sleep(0.05)
        os.killpg(process.pid, number)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 128 + number
    assert not os.path.exists(f"/proc/{mark.read_text().strip()}")
    assert project.missing() == ["events/1", "events/2"]
