"""Shows how two versions of the code differ, as a unified diff without credentials."""

import difflib
from collections.abc import Callable, Iterator
from typing import NamedTuple

from srmflow.campaign.screening import screened_line
from srmflow.campaign.versions.version import SUBMIT, Version

Texts = Callable[[str, str], str | None]
"""From a file's name and SHA-256 to its text, if that is to be had."""


class CodeDiff(NamedTuple):
    changed: list[str]
    """The files and settings that differ."""
    lines: list[str]


def compare(old: Version, new: Version, texts: Texts, old_name: str) -> CodeDiff:
    """How the new version differs from the old, which is labelled `old_name`."""
    compares_submit = old.knows_submit_commands and new.knows_submit_commands
    before, after = (
        {name: text for name, text in one.settings.items() if compares_submit or not name.startswith(SUBMIT)}
        for one in (old, new)
    )
    changed = [name for name in before | after if before.get(name) != after.get(name)]
    sides = ("\n".join(f"{name}: {text}" for name, text in one.items()) for one in (before, after))
    lines = list(_unified("settings", old_name, *sides))
    for name in sorted({*old.files, *new.files}):
        was, now = old.files.get(name), new.files.get(name)
        if was != now:
            if was != "":
                changed.append(name)
            lines += _file_diff(name, old_name, was, now, texts)
    return CodeDiff(changed, lines)


def _file_diff(name: str, old_name: str, was: str | None, now: str | None, texts: Texts) -> list[str]:
    if was == "":
        return [f"The old text of {name} is not to be had, so it may differ too."]
    before, after = ("" if digest is None else texts(name, digest) for digest in (was, now))
    if now == "":
        return [f"Today's text of {name} is not to be had."]
    if before is None or after is None:
        how = "is new" if was is None else "is gone" if now is None else "differs"
        return [f"{name} {how}. Its text is not to be had: it is large, binary or private."]
    return list(_unified(name, old_name, before, after)) or [f"{name} differs, but in no line's text."]


def _unified(name: str, old_name: str, before: str, after: str) -> Iterator[str]:
    sides = before.splitlines(), after.splitlines()
    lines = difflib.unified_diff(*sides, f"{old_name}/{name}", f"today/{name}", lineterm="")
    return (line[0] + screened_line(line[1:]) for line in lines)
