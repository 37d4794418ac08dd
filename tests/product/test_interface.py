"""What users' programs rely on. Add each new name to interface.txt, and never take one out."""

import inspect
import json
import re
import typing
from pathlib import Path

import msgspec
import pytest
import typer
from support import versions
from support.campaigns import minimal
from support.project import Project

import srmflow
from srmflow.campaign import schema
from srmflow.cli.app import build
from srmflow.worker.causes import CAUSES

PINNED = Path(__file__).with_name("interface.txt").read_text().splitlines()
FREE_KEYS = ("settings", "hosts", "window", "values")


def flags(project):
    for name, command in typer.main.get_command(build()).commands.items():
        spellings = [spelling for one in command.params for spelling in one.opts]
        if name == "wrap":
            spellings = set(re.findall(r"^  (--[a-z-]+)", project("wrap", "--help").stdout, re.MULTILINE))
        yield from (f"{name} {text if text[0] == '-' else 'ARGUMENT'}" for text in spellings)


def keys(project):
    for name, table in vars(schema).items():
        if name.endswith("Table") and name != "GroupTable":
            yield from (f"{name[:-5].lower()}.{field.name}" for field in msgspec.structs.fields(table))


def statuses(project):
    return (f"{name} {cause.status}" for name, cause in CAUSES.items())


def python(project):
    for name in srmflow.__all__:
        yield name
        thing = getattr(srmflow, name)
        if inspect.isfunction(thing):
            yield f"{name}({', '.join(inspect.signature(thing).parameters)})"
        for member in {*vars(thing), *typing.get_type_hints(thing)} if inspect.isclass(thing) else ():
            if member[0] != "_":
                value = getattr(thing, member, None)
                arguments = list(inspect.signature(value).parameters)[1:] if callable(value) else None
                yield f"{name}.{member}" + ("" if arguments is None else f"({', '.join(arguments)})")


def paths(value, prefix):
    for item in value if isinstance(value, list) else [value]:
        for key, inner in item.items() if isinstance(item, dict) else ():
            yield f"{prefix}{key}"
            if key not in FREE_KEYS:
                yield from paths(inner, f"{prefix}{key}.")


def fields(project):
    """Each command, at a moment when all its lists have an entry."""

    def of(name, *arguments, status=0):
        return paths(project.json(name, *arguments, status=status), f"{name} ")

    yield from of("init", "starter")
    minimal(project, "retries = 0", count=4, command='["sh", "-c", "[ {event} != 2 ] && echo 1 > out"]')
    project.write("store/ev0.out", "old")
    project.write("store/ev1.out", "")
    yield from of("adopt", "--trust")
    yield from of("run", "1-2", status=1)
    project.write(f"store/.ev1.out.srmflow-upload-{'1' * 20}", "debris")
    for name in ("plan", "status", "why", "report", "urls", "export"):
        yield from of(name)
    yield from of("logs", "events/1")
    yield from of("check", "--no-scheduler")
    yield from of("clean", "--older-than", "0", "--force")
    yield from of("fetch", "events/0")
    yield from of("missing", "--storage", "store", "--ids", "0-3")
    yield from of("exclude", "2-3", "--reason", "none")
    yield from of("exclude", "--list")
    yield from of("submit")
    yield from of("clean", "--all")
    yield from of("drop", "0")
    project.write("store/ev0.out", "new")
    yield from of("audit", status=1)
    yield from of("copy", "--to", "copied", status=1)
    yield from of("redo", "0")
    versioned = Project(project.folder / "versioned")
    versions.start(versioned)
    versioned("exclude", "2", "--reason", "none")
    versions.run(versioned)
    versions.mend(versioned)
    for name, *arguments in (["accept"], ["diff"], ["trace", "merge"], ["undescribe"]):
        yield from paths(versioned.json(name, *arguments), f"{name} ")
    project("wrap", "--storage=wrapped", "--id=1", "--out=a=a", "--stdout=a", "--", "echo")
    yield from paths(json.loads((project.folder / "srmflow-result.json").read_text()), "wrap ")


@pytest.mark.parametrize("kind", [flags, keys, statuses, python, fields], ids=lambda kind: kind.__name__)
def test_the_public_names_are_the_pinned_ones(kind, project):
    head = f"{kind.__name__}: "
    assert set(kind(project)) == {line.removeprefix(head) for line in PINNED if line.startswith(head)}
