"""plan, run and missing on a folder."""

import pytest
from support.campaigns import bound, minimal, stored_files, work

from srmflow.errors import UsageError
from srmflow.planning.selection import select

WINDOWS = """
[events.matrix]
window = ["0-5", "5-10"]
[steps.flow]
after = ["events"]
command = ["sh", "-c", "echo 1 > flow"]
outputs = { flow = "{window}/flow" }
"""


@pytest.mark.parametrize(
    ("patterns", "expected"),
    [
        (["events/0-5/1"], "events/0-5/1"),
        (["events/5-10/"], "events/5-10/0 events/5-10/1 events/5-10/2"),
        (["flow", "events/*/2"], "events/0-5/2 events/5-10/2 flow/0-5 flow/5-10"),
        (["1 - 2", "2"], "events/0-5/1 events/0-5/2 events/5-10/1 events/5-10/2"),
        (["events/0-5/0,2"], "events/0-5/0 events/0-5/2"),
    ],
)
def test_naming_tasks(project, patterns, expected):
    minimal(project, WINDOWS, outputs='{ out = "{window}/{event}" }')
    assert [task.id for task in select(bound(project).series, patterns)] == expected.split()


@pytest.mark.parametrize("pattern", ["events/3", "7-9", "2-1", "", "flow"])
def test_a_pattern_that_names_nothing_is_refused(project, pattern):
    minimal(project)
    with pytest.raises(UsageError, match="no task"):
        select(bound(project).series, ["events/0", pattern])


def test_a_whole_plan_does_not_ask_the_storage(project):
    minimal(project, storage='"root://localhost:1//store"')
    assert "Workers skip those" in project("plan").stdout
    assert len(project.json("plan")["missing"]) == 3


def test_a_plan_writes_nothing_to_the_storage_and_each_has_a_new_folder(project):
    minimal(project)
    assert project.json("plan", "--missing")["dag"] != project.json("plan", "--missing")["dag"]
    assert not (project.folder / "store").exists()
    work(project)
    assert project.json("plan", "--missing")["dag"] is None


def test_run_takes_only_the_named_tasks_and_shows_the_output_of_one(project):
    minimal(project, command='["sh", "-c", "echo seed {seed} | tee out"]')
    ended = project("run", "events/1")
    assert "seed 2" in ended.stdout + ended.stderr
    assert project.missing() == ["events/0", "events/2"]


def test_run_exits_1_and_names_the_failure(project):
    minimal(project, "retries = 0", command='["sh", "-c", "echo 1 > out; test {event} != 1"]')
    ended = project("run", "-j", 2, status=1)
    assert "events/1" in ended.stderr
    assert "status 1" in ended.stderr
    assert stored_files(project) == ["ev0.out", "ev2.out"]


def test_old_results_stop_a_run_until_they_are_set_aside(project):
    minimal(project)
    project.write("store/ev1.out", "precious")
    assert "srmflow adopt" in project("plan", "--missing").stderr
    assert "srmflow adopt" in project("run", status=2).stderr
    project("run", "--set-aside")
    kept = [(project.folder / "store" / name).read_text() for name in stored_files(project)]
    assert sorted(kept) == ["0\n", "1\n", "2\n", "precious"]


def test_missing_finds_absent_and_truncated_events_of_wrap(project):
    for event in (1, 2, 3):
        outputs = ("--out", f"out=ev{event:03d}.dat")
        project("wrap", "--storage", "store", "--id", event, *outputs, "--", "sh", "-c", "echo data > out")
    (project.folder / "store/ev002.dat").write_text("da")
    assert project("missing", "--storage", "store", "--ids", "1-4,9").stdout == "2\n4\n9\n"


@pytest.mark.parametrize("ids", ["5-1", "many", "1-99999999999"])
def test_missing_refuses_bad_ids(project, ids):
    assert "--ids" in project("missing", "--storage", "store", "--ids", ids, status=2).stderr


@pytest.mark.parametrize("slip", ["0-5", "events/1-2"])
def test_a_slip_in_a_windows_name_is_no_range_of_events(project, slip):
    minimal(project, 'matrix = { window = ["0-5", "5-10"] }', outputs='{ out = "{window}/{event}" }')
    work(project)
    assert "could be a window or a range" in project("redo", slip, status=2).stderr
    assert len(project.json("redo", "events/*/1-2")["retired"]) == 4
