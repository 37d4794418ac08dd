"""Every key and option that the pages show exists."""

import re
import tomllib
from pathlib import Path

import msgspec
import pytest
import typer

from srmflow.campaign.schema import CampaignTable
from srmflow.cli import app

TOP = Path(__file__).parents[2]
PAGES = {
    str(page.relative_to(TOP)): page.read_text()
    for page in sorted([TOP / "README.md", TOP / "CHANGELOG.md", *TOP.glob("docs/**/*.md")])
}
SNIPPETS = [
    pytest.param(snippet, id=name)
    for name, text in PAGES.items()
    for snippet in re.findall(r"```toml\n(.*?)```", text, re.DOTALL)
]


@pytest.mark.parametrize("snippet", SNIPPETS)
def test_a_snippet_has_only_keys_and_values_that_a_campaign_takes(snippet):
    msgspec.convert({"name": "test", "storage": "results"} | tomllib.loads(snippet), CampaignTable)


def test_every_command_is_listed_and_every_option_shown_exists():
    commands = typer.main.get_command(app.build()).commands
    assert set(commands) <= set(re.findall(r"`(\w+)`", PAGES["docs/commands.md"]))
    del commands["wrap"]  # The worker reads its arguments.
    shown = {
        (page, name, option)
        for page, text in PAGES.items()
        for name, rest in re.findall(rf"(?:`|srmflow )({'|'.join(commands)}) ([^`#&|>\n]*)", text)
        for option in re.findall(r"(?<!\S)--[a-z][a-z-]*", rest)
    }
    known = {
        (name, option) for name, one in commands.items() for param in one.params for option in param.opts
    }
    assert ("docs/tutorial.md", "audit", "--repair") in shown
    assert {(page, name, option) for page, name, option in shown if (name, option) not in known} == set()
