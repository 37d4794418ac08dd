"""Writes a new campaign's files, and never over anything."""

import json
import os
import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from string import Template

from srmflow.errors import UsageError

DEFAULT_STORAGE = "results"
_STARTER = Path(__file__).with_name("starter")


def quoted(text: str) -> str:
    """As a TOML string."""
    if '"' in text and "'" not in text and text.isprintable():
        return f"'{text}'"
    return json.dumps(text, ensure_ascii=False).replace("\x7f", r"\u007f")


def comments(source: Path, notes: list[str]) -> Iterator[str]:
    for text in (f"Converted from {source.name}.", *(f"Note: {note}." for note in notes)):
        printable = "".join(letter if letter.isprintable() else " " for letter in text)
        yield textwrap.fill(
            printable, 110, initial_indent="# ", subsequent_indent="#   ", break_long_words=False
        )


def toml_table(title: str, entries: Mapping[str, str | int]) -> list[str]:
    """Its lines, or none if it is empty."""
    lines = [f"\n[{title}]"] if entries else []
    for key, value in entries.items():
        name = key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else quoted(key)
        lines.append(f"{name} = {quoted(value) if isinstance(value, str) else json.dumps(value)}")
    return lines


def campaign_name(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.+]+", "-", text).strip("_.+-")[:100] or "campaign"


def starter(file: Path, storage: str) -> dict[Path, str]:
    """The starter's files, by where they go."""
    scripts = {file.with_name(path.name): path.read_text() for path in sorted(_STARTER.glob("*.sh"))}
    name = campaign_name(Path(os.path.abspath(file)).parent.name)
    template = Template((_STARTER / "srmflow.toml").read_text())
    return {file: template.substitute(name=quoted(name), storage=quoted(storage)), **scripts}


def refuse_taken(files: Iterable[Path]) -> None:
    if taken := [str(path) for path in files if os.path.lexists(path)]:
        raise UsageError(
            f"{' and '.join(taken)} would be overwritten, so nothing was written",
            "Name another folder, as in `srmflow init new`, or move what is there away.",
        )


def write_new(files: Mapping[Path, str]) -> None:
    """All of the files, or none."""
    refuse_taken(files)
    written: list[Path] = []
    try:
        for path, text in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(0o777 if text.startswith("#!") else 0o666, exist_ok=False)
            written.append(path)
            path.write_text(text, encoding="utf-8")
    except (OSError, UnicodeEncodeError) as error:
        for ours in written:
            ours.unlink()
        raise UsageError(f"cannot write {path}: {error}", "Choose a folder that you may write to.") from None
