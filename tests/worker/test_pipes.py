"""A shell's text fails with any command of its pipes, and otherwise does just what it did."""

import os
import shutil
import subprocess

import pytest
from support.campaigns import minimal, stored_files, work

from srmflow.worker.causes import Failure
from srmflow.worker.pipes import failing_with_its_pipes

CRASH = "sh -c 'echo half; kill -SEGV $$'"
SHELLS = [["sh", "-c"], ["bash", "-c"], ["sh", "-euxc"], ["env", "A=1", "/bin/bash", "-o", "nounset", "-c"]]


def ending(arguments, **more):
    ended = subprocess.run(arguments, capture_output=True, text=True, **more)
    return ended.returncode, ended.stdout


@pytest.mark.parametrize("shell", SHELLS, ids=" ".join)
@pytest.mark.parametrize(
    "text",
    [
        f"{CRASH} | cat",
        f"{CRASH} | cat | cat; echo done",
        f"{CRASH} | cat && echo done # a remark",
        f"{CRASH} | cat || exit",
        f"(cd / && {CRASH} | cat)",
        f"f() {{ {CRASH} | cat; }}; f",
        f"trap 'echo tidy' EXIT; {CRASH} | cat",
        f"{CRASH} | yes | head -1",
        f"false | cat || true; {CRASH} | cat",
    ],
)
def test_a_crash_before_a_pipe_fails_it(shell, text):
    assert ending(failing_with_its_pipes([*shell, text]))[0] == 139


@pytest.mark.parametrize("shell", SHELLS, ids=" ".join)
@pytest.mark.parametrize(
    "text",
    [
        "yes | head -1",
        "yes | head -1 && echo next",
        "echo $(yes | head -1) last",
        "false | wc -l || true; yes | head -1",
        "{ false || true; } | wc -l",
        "if false | grep -q x; then echo a; else echo b; fi",
        r"""echo 'a\tb' {x,y} "it's" $0 $# "$1" | cat; echo -n c""",
        "true | false; echo $?",
        "case b in a|b) echo 'a|b';; esac; exit 85",
        "cat <<END | cat\na | b\nEND",
    ],
)
def test_all_else_is_as_the_shell_has_it(shell, text):
    arguments = [*shell, text, "name", "an argument"]
    assert ending(failing_with_its_pipes(arguments)) == ending(arguments)


@pytest.mark.parametrize(("text", "status"), [("(exit 3) | cat", 3), ("yes | head -1", 0)])
def test_a_shell_with_pipefail_needs_no_bash(text, status, tmp_path):
    for name in ("cat", "yes", "head"):
        os.symlink(shutil.which(name), tmp_path / name)
    arguments = failing_with_its_pipes(["sh", "-c", text])
    arguments[-1] = f"unset BASH_VERSION; {arguments[-1]}"
    assert ending(arguments, executable=shutil.which("bash"), env={"PATH": str(tmp_path)})[0] == status


@pytest.mark.parametrize(
    "arguments", [["./tool", "sh", "-c", "a|b"], ["sh", "job.sh", "-c", "a|b"], ["sh", "-c", "a || b"]]
)
def test_other_text_is_left_alone(arguments):
    assert failing_with_its_pipes(arguments) == arguments


def test_a_task_that_crashes_in_a_pipe_stores_nothing(project):
    project.write("sim", "#!/bin/sh\necho half; kill -SEGV $$")
    minimal(project, 'ship = ["sim"]', command='["sh", "-c", "./sim | gzip > out"]')
    with pytest.raises(Failure, match="Segmentation fault"):
        work(project)
    assert not stored_files(project)
    project("wrap", "--storage=s", "--id=1", "--out=o=o", "--", "sh", "-c", "./sim | gzip > o", status=10)
