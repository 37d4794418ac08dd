"""Plans share what has not changed, and `clean` prunes the old ones."""

import random

from support.campaigns import load, minimal, plan

from srmflow.maintenance.pruning import old_plans
from srmflow.runners.condor.dag import write_dag
from srmflow.runners.local.runner import LocalRunner
from srmflow.runners.local.running_jobs import attended
from srmflow.runners.run_state import RunState


def size(folder):
    return sum({path.stat().st_ino: path.stat().st_size for path in folder.rglob("*")}.values())


def test_plans_share_their_files_and_old_ones_are_pruned(project):
    table = project.folder / "table"
    table.write_bytes(random.Random(1).randbytes(3 << 20))
    project.write("env/lib", "1")
    minimal(project, 'ship = ["table"]\n[environment]\narchive = "env"')
    state, software = project.folder / ".srmflow", project.folder / "store/_srmflow/_software"
    first = write_dag(plan(project)).parent
    before, [uploaded] = size(state), software.iterdir()
    second = LocalRunner().write(plan(project))
    assert size(state) - before < 100_000
    assert list(software.iterdir()) == [uploaded]

    table.write_text("edited")
    project.write("env/lib", "2")
    third = write_dag(plan(project)).parent
    assert (second / "srmflow-ship-events/table").stat().st_size == 3 << 20
    assert "plans" not in project.json("clean", "--yes")
    everything = ("clean", "--older-than", "0", "--set-aside", "--yes")
    with attended(second):
        assert project.json(*everything)["plans"] == [str(first)]
    assert uploaded.exists()
    project(*everything)
    assert list(state.glob("*/plan-*")) == [third]
    assert size(state) < before - (2 << 20)
    assert [file == uploaded for file in software.iterdir()] == [False]


def test_an_edited_plan_does_not_reach_the_next(project):
    project.write("card", "mine")
    minimal(project, 'ship = ["card"]')
    (write_dag(plan(project)).parent / "srmflow-ship-events/card").write_text("edit")
    assert (write_dag(plan(project)).parent / "srmflow-ship-events/card").read_text() == "mine"


def test_an_ended_round_stays_while_its_run_lives(project):
    minimal(project)
    live, ended, _ = (LocalRunner().write(plan(project)) for _ in range(3))
    RunState([live, ended]).save()
    with attended(live):
        assert old_plans(load(project), 0)[0] == []
    assert old_plans(load(project), 0)[0] == [live, ended]
