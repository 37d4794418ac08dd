import json
import math
import tomllib
from pathlib import Path

import jsonschema
import pytest

ROOT = Path(__file__).parents[3]


def estimate(project):
    return float((project.folder / "results/pi.txt").read_text().split()[2])


def test_the_starter_runs_here(project):
    project("init")
    project("run", "-j", "2")
    assert estimate(project) == pytest.approx(math.pi, abs=0.02)


def test_the_starter_runs_on_the_pool(project, pool):
    project.env = pool.env
    project("init")
    project("check")
    project("submit", "--wait")
    assert estimate(project) == pytest.approx(math.pi, abs=0.02)


@pytest.mark.slow
def test_init_overwrites_nothing(project):
    mine = project.write("summarise.sh", "mine")
    assert "summarise.sh would be overwritten" in project("init", status=2).stderr
    assert list(project.folder.iterdir()) == [mine]
    assert mine.read_text() == "mine"
    assert "cannot write" in project("init", "summarise.sh/below", status=2).stderr


def test_any_folder_name_and_storage(project):
    project("init", "my $(x) run", "--storage", 'a "b"')
    table = tomllib.loads((project.folder / "my $(x) run/srmflow.toml").read_text())
    assert (table["name"], table["storage"]) == ("my-x-run", 'a "b"')
    project("init", "--storage", "davs://me:secret@se.example.org/x", status=2)
    assert not (project.folder / "srmflow.toml").exists()


@pytest.mark.slow
def test_the_published_schema_is_current_and_judges_campaigns(project):
    published = (ROOT / "docs/srmflow.schema.json").read_text()
    assert project("schema").stdout == published, "Run `srmflow schema > docs/srmflow.schema.json`."
    jsonschema.Draft202012Validator.check_schema(json.loads(published))
    validator = jsonschema.Draft202012Validator(json.loads(published))
    project("init")
    for path in (project.folder / "srmflow.toml", ROOT / "examples/heavy-ion/srmflow.toml"):
        table = tomllib.loads(path.read_text())
        validator.validate(table)
        assert not validator.is_valid(table | {"events": table["events"] | {"cuont": 3}})
