"""What a user passes on, or what readers of the storage see, has no credential."""

import pytest
from support.campaigns import minimal, work
from support.project import Project

SECRETS = f"""
values = {{ api_key = "hunter1", repo = "ghp_hunter2{"a" * 30}", beam = "gold" }}
environment.vars = {{ DBPASS = "hunter3", apikey = "hunter4", GH = "ghp_hunter5{"a" * 30}", BEAM = "gold" }}
"""


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("secrets"))
    minimal(project, SECRETS, count=1, command='["sh", "-c", "echo {api_key} {repo} {beam} > out"]')
    project("run")
    return project


@pytest.mark.parametrize(
    "command", ["trace events", "trace events --json", "urls --format coffea --name out", "export"]
)
def test_values_and_variables_are_shown_without_the_secret_ones(made, command):
    shown = made(*command.split()).stdout
    assert "gold" in shown
    assert "hunter" not in shown


def test_a_diff_hides_them_too(project):
    minimal(project, SECRETS, count=1)
    project("run")
    project.edit("srmflow.toml", "hunter", "hunter0")
    shown = project("diff").stdout + project.json("diff")["versions"][0]["diff"]
    assert "apikey" in shown
    assert "hunter" not in shown


def test_the_reason_of_an_exclusion_is_stored_without_its_token(project):
    minimal(project)
    work(project)
    reason = "cannot read https://se.example.org/a?authz=hunter2"
    project("exclude", "events/0", "--reason", reason)
    project("exclude", "events/0", "--undo", "--reason", reason)
    stored = [path.read_bytes() for path in project.folder.glob("store/**/*") if path.is_file()]
    assert sum(b"cannot read" in data for data in stored) == 2
    assert not any(b"hunter" in data for data in stored)
