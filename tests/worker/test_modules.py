"""`modules` under [environment], with the real Lmod."""

import pytest
from support.batch import BatchCampaign
from support.campaigns import load, minimal, plan, stored, work
from testgrid.pbs import Pbs
from testgrid.tools import tool

from srmflow.errors import UsageError
from srmflow.worker.causes import Failure


@pytest.fixture(autouse=True)
def site(project, monkeypatch):
    """As in a job, no shell function `module` is defined yet."""
    for version in ("12", "13"):
        program = project.write(f"../apps/{version}/simcc", f'#!/bin/sh\necho {version} "$TUNE" $SET >out')
        project.write(f"../modules/simcc/{version}.lua", f'prepend_path("PATH", "{program.parent}")')
    project.write("../modules/tune/1.lua", 'prereq("simcc")\nsetenv("TUNE", "CP5")')
    monkeypatch.setenv("MODULESHOME", str(tool("lmod/lmod/lmod")))
    monkeypatch.setenv("MODULEPATH", str(project.folder.parent / "modules"))
    monkeypatch.setenv("HOME", str(project.folder.parent))


def test_they_are_loaded_in_order_before_setup_and_count_as_code(project):
    project.write("setup.sh", "export SET=after-$TUNE")
    more = '[environment]\nmodules = ["simcc/12", "tune"]\nsetup = "setup.sh"'
    minimal(project, more, count=1, command='["simcc"]')
    project("run")
    assert stored(project, "ev0.out") == "12 CP5 after-CP5\n"
    project.edit("srmflow.toml", "simcc/12", "simcc/13")
    assert list(plan(project).survey.stale) == ["events/0"]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('modules = ["simcc/14"]', 'cannot load the modules simcc/14: .*unknown: "simcc/14"'),
        ('modules = ["tune", "simcc"]', "cannot load the modules tune, simcc: .*without these"),
        ('modules = ["$(id)"]', "cannot load the modules"),
        ('modules = ["simcc"]\nsetup = "setup.sh"', "line 1 of setup.sh failed: module load nothing"),
    ],
)
def test_one_that_does_not_load_is_the_cause(table, message, project):
    project.write("setup.sh", "module load nothing\nexport A=1")
    minimal(project, f"[environment]\n{table}", count=1)
    with pytest.raises(Failure, match=message) as raised:
        work(project)
    assert raised.value.cause == "environment"


def test_a_groups_list_replaces_the_shared_one(project):
    more = 'environment.modules = ["simcc/13 tune/1"]\n[environment]\nmodules = ["simcc/12"]'
    minimal(project, more)
    assert load(project).spec.groups[0].environment.modules == ("simcc/13", "tune/1")
    project.edit("srmflow.toml", "simcc/13 ", "module load ")
    with pytest.raises(UsageError, match=r"events\.environment.modules: 'module' is no module's name"):
        load(project)


def test_a_job_on_slurm_has_them(slurm, tmp_path):
    tables = 'count = 1\n[environment]\nmodules = ["simcc/12", "tune"]'
    campaign = BatchCampaign(
        slurm, tmp_path / "toy", tables, "*) exec simcc ;;", submit='scheduler = "slurm"'
    )
    campaign("submit")
    campaign.end()
    assert stored(campaign, "ev0.txt") == "12 CP5\n"


def test_a_batch_job_has_them_and_what_getenv_and_input_give(tmp_path, tmp_path_factory):
    tables = 'count = 1\n[environment]\nmodules = ["simcc", "tune"]\n[condor]\ngetenv = "E"\ninput = "card"'
    cases = '*) echo "$TUNE $E ${OTHER-none} $(cat)" >out; exit ;;'
    with Pbs(tmp_path_factory.mktemp("pbs") / "pbs") as pbs:  # a socket's path must be short
        shell = {"E": "7", "OTHER": "1"}
        campaign = BatchCampaign(pbs, tmp_path / "toy", tables, cases, submit='scheduler = "pbs"', env=shell)
        campaign.write("card", "card")
        campaign("submit")
        campaign.end()
    assert stored(campaign, "ev0.txt") == "CP5 7 none card\n"
