"""`wrap` neither skips work that was done otherwise, nor lets two ids share a file."""

import sys

import pytest


@pytest.fixture
def wrap(project):
    def run(number, script, *flags, status=0):
        arguments = ("--storage=store", f"--id={number}", "--out=o=ev.txt", *flags, "--", "sh", "-c", script)
        return project("wrap", *arguments, status=status).stderr

    return run


def missing(project):
    return project.json("missing", "--storage", "store", "--ids", "1-2")["missing"]


def test_another_command_or_input_is_refused_until_a_redo(project, wrap):
    for name in "ab":
        project.write(f"store/in/{name}", name)
    wrap(1, "cat i > o", "--in=i=in/a")
    assert "done already" in wrap(1, "cat i > o", "--in=i=in/mirror", "--in=i=in/a")
    assert "is done, but from other inputs" in wrap(1, "cat i > o", "--in=i=in/b", status=2)
    assert "srmflow redo events/1" in wrap(1, "echo new > o", "--in=i=in/a", status=2)
    project("redo", "events/1", "--storage", "store")
    wrap(1, "echo new > o")
    assert (project.folder / "store/ev.txt").read_text() == "new\n"


def test_a_second_id_may_not_take_the_first_ones_path(project, wrap):
    wrap(1, "echo 1 > o")
    assert "ev.txt holds the result of events/1" in wrap(2, "echo 2 > o", status=2)
    assert ((project.folder / "store/ev.txt").read_text(), missing(project)) == ("1\n", [2])


def test_of_two_that_write_one_path_at_the_same_time_neither_is_done(project, wrap):
    rival = f"{sys.executable} -m srmflow wrap --storage=../store --id=2 --out=o=ev.txt -- sh -c 'echo 2 > o'"
    assert "events/2 has written ev.txt too" in wrap(1, f"(mkdir b; cd b; {rival}); echo 1 > o", status=2)
    assert missing(project) == [1, 2]
