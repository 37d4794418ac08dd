"""`srmflow shell`: a task's folder and environment, for looking into a failure."""

import os
import pty
import subprocess
import sys
from pathlib import Path

from support.campaigns import minimal, record, stored, work
from testgrid.image import apptainer, make_image

STEP = """
[steps.all]
after = ["events"]
command = ["sh", "-c", "xargs cat <{inputs} | sort -r"]
stdout = "logs/out"
outputs = { "logs/out" = "all.txt" }
"""


def kept(project):
    [folder] = project.folder.glob(".srmflow/test/shell/*/task")
    return folder


def on_storage(project):
    return {path: path.read_bytes() for path in (project.folder / "store").rglob("*") if path.is_file()}


def test_it_repeats_a_done_task_with_its_inputs_seed_and_environment(project):
    project.write("store/in1", "input")
    project.write("env/bin/tool", '#!/bin/sh\necho "$@" $(cat in) $TUNE $SRMFLOW_SEED ${E-none} >out')
    project.write("setup.sh", 'simulate() { tool "$@"; }')
    more = """first = 1
        inputs = { in = "in{event}" }
        environment = { archive = "env", setup = "setup.sh", vars = { TUNE = "t{event}" } }"""
    minimal(project, more, count=1, command='["simulate", "a b", "{seed}"]')
    project("run")
    before, seed = on_storage(project), record(project, "events/1").seed
    project.env["E"] = "7"
    said = project("shell", "1", "--", "./srmflow-command").stderr
    assert (
        (kept(project) / "out").read_text()
        == stored(project, "ev1.out")
        == f"a b {seed} input t1 {seed} none\n"
    )
    assert f"simulate 'a b' {seed}\n" in said
    assert str(kept(project)) in said
    assert on_storage(project) == before


def test_a_step_has_its_parents_outputs(project):
    minimal(project, STEP)
    assert "events" in project("shell", "all", status=2).stderr
    assert not (project.folder / "store").exists()
    assert "Name one, such as events/0" in project("shell", "events", status=2).stderr
    work(project, "events/0", "events/1", "events/2")
    project("shell", "all", "--", "sh", "-c", "./srmflow-command; exit 3", status=3)
    assert (kept(project) / "logs/out").read_text() == "2\n1\n0\n"


def test_at_a_terminal_the_up_arrow_has_the_command(project):
    minimal(project)
    keyboard, terminal = pty.openpty()
    command = ["setsid", "-cw", sys.executable, "-m", "srmflow", "shell", "events/2", "--folder", "here"]
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    with subprocess.Popen(
        command, cwd=project.folder, env={**os.environ, "TERM": "xterm"}, **streams
    ) as process:
        os.close(terminal)
        screen = b""
        while b"events/2# " not in screen and b"events/2$ " not in screen:
            screen += os.read(keyboard, 4096)
        os.write(keyboard, b"\x1b[A\rexit 4\r")
    os.close(keyboard)
    assert process.returncode == 4
    assert [path.read_text() for path in project.folder.glob("here/*/task/out")] == ["2\n"]


def test_a_crash_in_a_container_is_repeated_and_leaves_its_core_file(project):
    project.env["SRMFLOW_APPTAINER"] = str(apptainer())
    make_image(project.folder / "image")
    project.write("sim", '#!/bin/sh\necho "bad seed $1 $(cat /etc/image)"; kill -SEGV $$')
    more = 'ship = ["sim"]\nretries = 0\nenvironment.container = "image"'
    minimal(project, more, count=1, command='["./sim", "{seed}"]')
    project("run", status=1)
    [failure] = project.json("why")["failures"]
    assert failure["stdout"].endswith(" inside\n")
    text = project("why").stdout
    assert failure["stdout"] in text
    assert failure["shell"] == "srmflow shell events/0"
    assert failure["shell"] in text
    ended = project("shell", "events/0", "--", "./srmflow-command", status=139)
    assert ended.stdout == failure["stdout"]
    if Path("/proc/sys/kernel/core_pattern").read_text().startswith(("|", "/")):
        assert "This machine sends core files to" in ended.stderr
    else:
        assert "It has the core file core" in ended.stderr
        assert next(kept(project).glob("core*")).stat().st_size > 10_000
