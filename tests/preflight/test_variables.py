"""A setting that the shell exports and a script reads is not left out in silence."""

import shutil
from pathlib import Path

import pytest
from support.campaigns import load, minimal, plan, stored

from srmflow.preflight.variables import withheld_variables


def reading(project, script, more=""):
    project.write("sim.sh", f"#!/bin/sh\n{script}\n")
    minimal(project, f'ship = ["sim.sh"]\n{more}', count=1, command='["./sim.sh"]')


@pytest.mark.parametrize(
    ("script", "more", "status"),
    [
        ("echo ${BEAM:-39}", "", "warning"),
        ('BEAM="${BEAM:-39}"', "", "warning"),
        ('echo "BEAM=$BEAM"', "", "warning"),
        ("python3 -c 'import os; os.environ.get(\"BEAM\", 39)'", "", "warning"),
        ("echo $BEAM", '[condor]\ngetenv = "OTHER"', "warning"),
        (". ./settings.sh\necho $BEAM", "", "warning"),
        ("BEAM=$1; echo $BEAM", "", None),
        ("for BEAM in 1 2; do echo $BEAM; done", "", None),
        ("# was $BEAM\necho $BEAMS $HOME $PATH", "", None),
        ("echo $BEAM", '[condor]\ngetenv = "BEAM"', None),
        ("echo $BEAM", '[condor]\ngetenv = "!BEAM"', None),
        ("echo $BEAM", "[condor]\ngetenv = false", None),
        ("echo $BEAM", '[condor]\nenvironment = "BEAM=1"', None),
        ("echo $BEAM", '[environment]\nvars = { BEAM = "1" }', None),
    ],
)
def test_only_what_nothing_else_settles_is_named(project, monkeypatch, script, more, status):
    monkeypatch.setenv("BEAM", "200")
    reading(project, script, more)
    found = withheld_variables(load(project), plan(project).survey)
    assert [one.status for one in found] == ([status] if status else [])


def test_run_warns_and_gives_the_default_until_the_variable_is_passed_on(project):
    project.env["BEAM"] = "200"
    reading(project, "echo ${BEAM:-39} > out")
    assert 'getenv = "BEAM"' in project("run").stderr
    assert stored(project, "ev0.out") == "39\n"
    project("redo", "events/0")
    reading(project, "echo ${BEAM:-39} > out", '[condor]\ngetenv = "BEAM"')
    project("run")
    assert stored(project, "ev0.out") == "200\n"


def test_run_stops_where_results_of_an_older_format_may_have_had_the_variable(project):
    shutil.copytree(Path(__file__).parents[1] / "stored/format-2", project.folder, dirs_exist_ok=True)
    project.write("event.sh", (project.folder / "event.sh").read_text() + "echo $BEAM\n")
    project("accept")
    project.edit("srmflow.toml", "count = 3", "count = 4")
    project.env["BEAM"] = "200"
    assert "events: the command reads BEAM" in project("run", status=2).stderr
