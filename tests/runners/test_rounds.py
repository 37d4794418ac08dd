"""A run of several rounds: which tasks each takes, and work that is added to a live run."""

import json

import pytest
from support.campaigns import load, minimal, plan, stored, work
from support.dags import until

from srmflow.runners import journal
from srmflow.runners.folder import plan_folders
from srmflow.runners.run_state import divide

STEPS = """
[steps.skim]
after = ["events"]
per = ["event"]
command = ["sh", "-c", "cat {input} > out"]
outputs = { out = "skim{event}" }
[steps.merge]
after = ["skim"]
ship = ["merge.sh"]
command = ["./merge.sh", "{inputs}"]
outputs = { out = "merged" }
"""
FIRST = {"events/0", "events/1", "skim/0", "skim/1", "merge"}


@pytest.fixture
def three(project):
    project.write("merge.sh", "#!/bin/sh\nxargs cat < $1 > out\n")
    minimal(project, STEPS)
    return project


def test_new_events_start_with_their_own_steps_and_the_merge_waits_for_both_rounds(three):
    assert divide(plan(three), taken=FIRST, tried=FIRST) == ({"events/2", "skim/2"}, {"merge"})


def test_a_postponed_step_waits_while_a_round_lives_that_has_it_or_its_parents(three):
    tried = {*FIRST, "events/2", "skim/2"} - {"merge"}
    assert divide(plan(three), taken={"events/2", "skim/2"}, tried=tried) == (set(), {"merge"})
    work(three, *sorted(tried))
    assert divide(plan(three), taken=FIRST, tried=tried) == (set(), {"merge"})
    assert divide(plan(three), taken=(), tried=tried) == ({"merge"}, set())


def test_what_has_failed_in_one_round_is_not_tried_in_the_next(three):
    assert divide(plan(three), taken=(), tried={*FIRST, "events/2", "skim/2"}) == (set(), set())


def grows_while_a_straggler_runs(project):
    """`count` is raised twice. The merge runs later, with the script and the variable that were submitted."""
    here = project.folder
    project.write("merge.sh", f"#!/bin/sh\necho merge >> {here}/starts; (echo $WORD; xargs cat < $1) > out\n")
    straggle = f"[ $1 != 1 ] || until [ -e {here}/go ]; do sleep 0.3; done"
    project.write("sim.sh", f"#!/bin/sh\necho $1 >> {here}/starts; {straggle}; echo $1 > out")
    settings = '[condor]\ngetenv = "WORD"\n[submit]\non_end = ["sh", "-c", "cat >> told"]'
    minimal(project, f'ship = ["sim.sh"]\n{STEPS}{settings}', count=2, command='["./sim.sh", "{event}"]')
    project.env = {**project.env, "WORD": "all"}
    try:
        project("submit")
        for count in (3, 4):
            project.edit("srmflow.toml", f"count = {count - 1}", f"count = {count}")
            assert "Added what is new to the live run" in project("submit").stdout
        assert "already in the queue" in project("submit", status=2).stderr
        project.edit("merge.sh", "xargs cat", "xargs tac")
        assert "with another version of merge" in project("submit", status=2).stderr
        until(lambda: all((here / f"store/skim{number}").exists() for number in (0, 2, 3)))
        assert project.json("status")["running"] >= 1
        project.edit("merge.sh", "echo $WORD", "echo edited")
        (here / "go").touch()
        until(lambda: (here / "told").exists() and (here / "told").read_text())
    finally:
        project("cancel")
    assert sorted((here / "starts").read_text().split()) == ["0", "1", "2", "3", "merge"]
    assert stored(project, "merged").split() == ["all", "0", "1", "2", "3"]
    assert json.loads((here / "told").read_text())["message"] == "test: 9 of 9 planned tasks done, 0 failed."
    folders = plan_folders(load(project))
    assert [len(journal.read_journal(folder)) for folder in folders] == [4, 2, 2, 1]
    assert [
        file for folder in folders for file in folder.glob("*.json") if 'WORD": ' in file.read_text()
    ] == []


def test_work_is_added_to_a_live_dag(project, pool):
    project.env = pool.env
    grows_while_a_straggler_runs(project)


def test_work_is_added_to_a_live_run_on_slurm(project, slurm):
    project.env = slurm.env
    grows_while_a_straggler_runs(project)
