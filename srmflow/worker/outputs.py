"""Finds the files that the payload wrote for each declared output."""

from __future__ import annotations

import glob
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path

from srmflow.errors import UsageError
from srmflow.manifest import names
from srmflow.manifest.done import in_commit_order
from srmflow.manifest.record import Product
from srmflow.storage.credentials import discover
from srmflow.storage.urls import check_characters
from srmflow.tasks.paths import is_pattern
from srmflow.tasks.spec import Output
from srmflow.worker.causes import Failure

MAX_FILES = 10_000
Stamps = dict[Path, tuple[int, int, int]]


def local_name(output: Output, path: str) -> str | None:
    """The name in the job's folder of the file stored at `path`, if it is one of this output's."""
    if not output.is_tree:
        return output.name if path == output.to else None
    name = _base(output.name) + path.removeprefix(output.to)
    matches = output.name.endswith("/") or _glob_match(name.split("/"), output.name.split("/"))
    return name if matches and path.startswith(output.to) else None


def covers(name: str, path: str) -> bool:
    """Whether a file, a `folder/` or a pattern takes in `path`. Both start at the job's folder."""
    pattern = f"{name}**" if name.endswith("/") else name
    return name == path or _glob_match(path.split("/"), pattern.split("/"))


def _base(name: str) -> str:
    """A folder, or the folders of a pattern up to its first wildcard."""
    return "".join(f"{part}/" for part in takewhile(lambda part: not is_pattern(part), name.split("/")[:-1]))


def _glob_match(parts: Sequence[str], pattern: Sequence[str]) -> bool:
    if not pattern:
        return not parts
    if pattern[0] == "**":
        return any(_glob_match(parts[skip:], pattern[1:]) for skip in range(len(parts) + 1))
    return bool(parts) and fnmatchcase(parts[0], pattern[0]) and _glob_match(parts[1:], pattern[1:])


def stamp(outputs: Sequence[Output], folder: Path) -> Stamps:
    """What stands at the outputs' names before the payload runs, and so is not its work."""
    return {local: _stamp(local) for output in outputs for local, _ in _matches(output, folder)}


def collect(
    outputs: Sequence[Output], folder: Path, before: Stamps, private: Sequence[Path], *, grid: bool
) -> list[Product]:
    """The files to store, in commit order. No pattern matches the `private` ones."""
    products: dict[str, Product] = {}
    targets = in_commit_order([output.target for output in outputs])
    for output in sorted(outputs, key=lambda output: targets.index(output.target)):
        found = [pair for pair in _matches(output, folder) if before.get(pair[0]) != _stamp(pair[0])]
        if output.name.endswith("/"):
            _refuse_links(folder, output.name)
        elif output.is_tree:
            found = _without_private(found, private)
        elif (folder / output.name).is_dir() and not output.optional:
            remedy = f'Write "{output.name}/" under `outputs` to store the folder.'
            raise Failure("missing-output", f"the payload made {output.name} a folder", remedy)
        if not found and not output.optional:
            raise Failure("missing-output", f"the payload did not write {output.name}")
        if found and not output.allow_empty and not any(local.stat().st_size for local, _ in found):
            raise Failure("empty-output", f"the payload left {output.name} empty")
        for local, rest in found:
            _check_name(rest, grid=grid)
            name, mode = local.relative_to(folder).as_posix(), local.stat().st_mode & 0o777
            product = Product(name, local, output.to + rest, mode)
            if products.setdefault(product.path, product) != product:
                raise Failure("invalid-output", f"two files would be stored as {product.path}")
    _check_count(len(products), "output files")
    return list(products.values())


def empty_folders(outputs: Sequence[Output], folder: Path) -> tuple[str, ...]:
    """The empty folders within folder outputs. Only the record keeps them."""
    below = (
        path for output in outputs if output.name.endswith("/") for path in (folder / output.name).rglob("*")
    )
    empty = {
        path.relative_to(folder).as_posix() for path in below if path.is_dir() and not any(path.iterdir())
    }
    for name in empty:
        _check_name(name, grid=False)
    _check_count(len(empty), "empty folders")
    return tuple(sorted(empty))


def _matches(output: Output, folder: Path) -> list[tuple[Path, str]]:
    """Local files, each with what follows `output.to` in its final path."""
    if not output.is_tree:
        return [(folder / output.name, "")] if (folder / output.name).is_file() else []
    base = folder / _base(output.name)
    if output.name.endswith("/"):
        found = list(base.rglob("*"))
    else:
        found = list(map(Path, glob.glob(f"{glob.escape(str(folder))}/{output.name}", recursive=True)))
    return [(path, path.relative_to(base).as_posix()) for path in sorted(found) if path.is_file()]


def _without_private(found: list[tuple[Path, str]], private: Sequence[Path]) -> list[tuple[Path, str]]:
    """Without the worker's and HTCondor's own files, which change while the payload runs."""
    others = {path.resolve() for path in (*private, *(one.path for one in discover())) if path}
    return [
        pair for pair in found if pair[0].resolve() not in others and not pair[0].name.startswith("_condor_")
    ]


def _refuse_links(folder: Path, name: str) -> None:
    """Refuse a link to a folder or to nothing. What lies behind it would be missing from the result."""
    for path in (folder / name).rglob("*"):
        if path.is_symlink() and not path.is_file():
            link = path.relative_to(folder)
            raise Failure("invalid-output", f"{link} is a link to a folder or to nothing: copy or remove it")


def _stamp(path: Path) -> tuple[int, int, int]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_ctime_ns


def _check_count(count: int, what: str) -> None:
    if count > MAX_FILES:
        raise Failure("invalid-output", f"the payload wrote over {MAX_FILES:,} {what}: pack them with tar")


def _check_name(name: str, *, grid: bool) -> None:
    try:
        check_characters(name, grid=grid)
    except UsageError as error:
        raise Failure("invalid-output", error.message) from None
    if names.MARK in name:
        raise Failure("invalid-output", f"the name {name!r} holds {names.MARK}, which is srmflow's own")


def check_address(url: str) -> None:
    if url.startswith(("dav", "http", "gsiftp")) and re.search("%20(/|$)", url):
        raise Failure("invalid-output", f"a name in {url} ends with a space, which this protocol may drop")
