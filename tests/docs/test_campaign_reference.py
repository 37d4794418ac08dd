"""docs/campaign.md says what the code does."""

import os
import re
import tomllib
from dataclasses import asdict
from pathlib import Path

import msgspec
import pytest
from support.campaigns import load, minimal, stored

from srmflow.campaign import lists, parse, schema, shipping
from srmflow.campaign.graph import MAX_STEPS
from srmflow.campaign.groups import duration
from srmflow.campaign.load import MAX_OUTPUTS
from srmflow.campaign.model import Policy
from srmflow.campaign.sources import MAX_COMBINATIONS
from srmflow.campaign.templates import RESERVED
from srmflow.storage.settings import Transfer
from srmflow.tasks.paths import MAX_NAME
from srmflow.worker.outputs import MAX_FILES

PAGE = (Path(__file__).parents[2] / "docs/campaign.md").read_text()
EXAMPLES = re.findall(r"```toml\n(.*?)```", PAGE, re.DOTALL)
SHARED = schema.GroupTable.__struct_fields__


def table(heading):
    section = PAGE.split(f"# {heading}\n")[1].split("\n#")[0]
    rows = [line[2:-2].split("|") for line in section.splitlines() if line.startswith("| ")]
    return {cells[0].strip("` "): cells[1].strip("` ") for cells in rows[1:]}


@pytest.mark.parametrize(
    ("heading", "keys", "elsewhere", "defaults"),
    [
        ("At the top", schema.CampaignTable, (), {}),
        (
            "In `[events]` and in each step",
            schema.GroupTable,
            (),
            asdict(Policy()) | {"bundle": None, "resources": None},
        ),
        ("In `[events]` only", schema.EventsTable, SHARED, {}),
        ("In a step only", schema.StepTable, SHARED, {}),
        ("In an output's table", schema.OutputTable, (), {}),
        ("In `[environment]`", schema.EnvironmentTable, (), {}),
        ("In `[resources]`", schema.ResourcesTable, (), {}),
        ("In `until`", schema.UntilTable, (), {}),
        ("In `checkpoint`", schema.CheckpointTable, (), {}),
        ("In `[submit]`", schema.SubmitTable, (), {}),
        ("In `[transfer]`", schema.TransferTable, (), asdict(Transfer())),
    ],
)
def test_every_key_is_there_with_its_default(heading, keys, elsewhere, defaults):
    documented = table(heading)
    fields = {field.name: field for field in msgspec.structs.fields(keys) if field.name not in elsewhere}
    assert set(documented) == set(fields)
    for name, text in documented.items():
        default = defaults.get(name, fields[name].default)
        assert (text == "required") == fields[name].required, name
        if text in ("", "required"):
            assert default in (None, "", {}, msgspec.NODEFAULT), name
        else:
            value = tomllib.loads(f"value = {text}")["value"]
            assert (duration(value) if isinstance(default, float) else value) == default, name


def test_the_limits_are_the_codes():
    def number(text):
        figure, _, unit = text.replace(",", "").partition(" ")
        return int(figure) << {"": 0, "MiB": 20, "GiB": 30}[unit]

    keys = msgspec.json.schema(schema.GroupTable)["$defs"]["GroupTable"]["properties"]
    assert list(map(number, table("Limits").values())) == [
        *(schema.MAX_TASKS, MAX_OUTPUTS, MAX_COMBINATIONS, MAX_STEPS, parse.MAX_CAMPAIGN_BYTES),
        *(lists.MAX_BYTES, lists.MAX_LINES, shipping.MAX_BYTES, MAX_FILES, MAX_NAME),
        *(keys["retries"]["anyOf"][0]["maximum"], keys["bundle"]["anyOf"][0]["maximum"]),
    ]


def test_the_placeholders_and_variables_are_the_workers(project):
    assert {name for name in table("Placeholders") if "{" in name} == {
        f"{{{name}}}" for name in (*RESERVED, "event_seed")
    }
    minimal(project, count="1", command='["sh", "-c", "env > out"]')
    project("run")
    ours = set(re.findall(r"^SRMFLOW_\w+", stored(project, "ev0.out"), re.MULTILINE))
    assert ours - {"SRMFLOW_PYTHON", *os.environ} == set(table("The job's environment"))


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda text: text.split()[0])
def test_the_examples_load(project, example):
    for name in ("hydro.sh", "flow.sh", "sum.sh", "analyse.sh", "samples.txt"):
        project.write(name, "#!/bin/sh\nentry\n")
    if example.startswith("name"):
        project.write("srmflow.toml", example)
    elif example.startswith("[events]"):
        minimal(project, example.removeprefix("[events]"), count="", command="")
    else:
        minimal(project, example, **({"outputs": ""} if "[events.outputs]" in example else {}))
    assert load(project).spec.groups[0].outputs
