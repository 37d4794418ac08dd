"""Builds the manual with MkDocs, and adds the reference of commands and of the API from the code.

The pages keep their places in the checkout, so that each link works both on the site and in the plain files.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import typer
from mkdocs.commands.build import build
from mkdocs.config import load_config

import srmflow.api
from srmflow.cli import app

TOP = Path(__file__).resolve().parents[1]
_PAGES = ("README.md", "CHANGELOG.md", "LICENSE", "docs/**/*", "examples/**/*")
_OPTIONS = "docs/reference/commands.md"
_API = "docs/reference/api.md"


def build_site(target: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        pages = Path(folder)
        for file in (file for pattern in _PAGES for file in TOP.glob(pattern) if file.is_file()):
            (copy := pages / file.relative_to(TOP)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
        (pages / _OPTIONS).parent.mkdir(exist_ok=True)
        (pages / _OPTIONS).write_text(_commands_page())
        (pages / _API).write_text(_api_page())
        config = load_config(
            str(TOP / "mkdocs.yml"), docs_dir=folder, site_dir=str(target.absolute()), nav=_navigation()
        )
        config.mdx_configs["toc"]["slugify"] = _anchor
        config.plugins.on_startup(command="build", dirty=False)
        build(config)


def _anchor(heading: str, separator: str) -> str:
    """As a repository's web pages spell it, since the links are written for those."""
    return re.sub(r"[^\w -]", "", heading).lower().replace(" ", separator)


def _navigation() -> list[Any]:
    """The sections of the manual's index, each with the pages that it links to."""
    sections: dict[str, list[str]] = {}
    for part in (TOP / "docs/README.md").read_text().split("\n## ")[1:]:
        title, _, text = part.partition("\n")
        links = ((TOP / "docs" / link).resolve() for link in re.findall(r"\]\(([^)#:]+\.md)", text))
        sections[title] = list(dict.fromkeys(str(link.relative_to(TOP)) for link in links))
    sections["Reference"] += [_OPTIONS, _API]
    return ["README.md", "docs/README.md", *({title: pages} for title, pages in sections.items())]


def _commands_page() -> str:
    group: Any = typer.main.get_command(app.build())
    top = group.context_class(group, info_name="srmflow", **group.context_settings)
    lines = ["# Every command and option"]
    for title, functions in app.GROUPS.items():
        lines.append(f"## {title}")
        for name in (function.__name__ for function in functions):
            command = group.commands[name]
            context = command.context_class(command, top, name, terminal_width=100)
            text = _wrap_help() if name == "wrap" else command.get_help(context)
            lines += [f"### srmflow {name}", f"```text\n{text}\n```"]
    return "\n\n".join(lines) + "\n"


def _wrap_help() -> str:
    """The worker reads these arguments itself, so the command line's parser does not know them."""
    return subprocess.check_output([sys.executable, "-m", "srmflow", "wrap", "--help"], text=True)


def _api_page() -> str:
    objects = (getattr(srmflow.api, name) for name in srmflow.api.__all__)
    entries = (f"::: {each.__module__}.{each.__name__}" for each in objects if callable(each))
    return "\n\n".join(["# Every Python name", "Import each from `srmflow`.", *entries]) + "\n"


if __name__ == "__main__":
    build_site(Path(sys.argv[1] if sys.argv[1:] else TOP / "site"))
