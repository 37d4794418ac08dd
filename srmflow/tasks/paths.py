"""The rules for input and output paths, the same in a campaign file and under `wrap`."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence

from srmflow.errors import UsageError
from srmflow.manifest import names
from srmflow.storage import urls
from srmflow.tasks.spec import Output

MAX_NAME = 200
"""Bytes in a file's name. It leaves room for the upload's longer name."""


def is_pattern(name: str) -> bool:
    return re.search(r"[*?[]", name) is not None


def source_path(text: str) -> str:
    return (
        urls.normalise(text, query=True) if urls.is_absolute(text) else urls.relative_path(text).rstrip("/")
    )


def make_output(name: str, to: str, optional: bool, allow_empty: bool, *, grid: bool) -> Output:
    name, to = urls.relative_path(name), urls.relative_path(to, grid=grid)
    if name.endswith("/") and is_pattern(name):
        raise UsageError(f"{name!r} is both a folder and a pattern", f'Write "{name}**/*".')
    if name.endswith("/") or is_pattern(name):
        to = to.rstrip("/") + "/"
    elif to.endswith("/"):
        to += posixpath.basename(name)
    check_final_path(to)
    return Output(name, to, optional, allow_empty)


def check_final_path(path: str) -> None:
    if path.partition("/")[0] == names.ROOT or names.MARK in path:
        raise UsageError(f"the path {path!r} is reserved for srmflow", "Choose another.")
    if any(len(part.encode()) > MAX_NAME for part in path.split("/")):
        raise UsageError(f"a name in {path!r} is longer than {MAX_NAME} bytes", "Shorten it.")


def check_outputs(outputs: Sequence[Output]) -> None:
    """Refuse two outputs of one task at one path. Only patterns may share one."""
    files = [output.to for output in outputs if not output.is_tree]
    for path in files:
        if files.count(path) > 1:
            raise UsageError(f"two outputs would be stored as {path}", "Give each its own path.")
