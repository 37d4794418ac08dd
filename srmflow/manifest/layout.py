"""The digest of which output lies at which path with what size, so that a listing can confirm a record."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from srmflow.manifest import names


class Target(NamedTuple):
    """A declared output. A path that ends in a slash is a folder that belongs to the task."""

    path: str
    optional: bool = False
    name: str = ""
    """In the job's folder."""

    def holds(self, path: str) -> bool:
        return path.startswith(self.path) if self.path[-1] == "/" else path == self.path


def layout(targets: Sequence[Target], sizes: Mapping[str, int], dropped: Container[str] = ()) -> str:
    """The digest of these outputs and sizes. `dropped` has the keys of those deleted on purpose."""
    held = {path: _held(Target(path), sizes, dropped) for path, _, _ in targets}
    return names.digest("".join(sorted(f"{path}\0{name}\0{held[path]}\n" for path, _, name in targets)))


def _held(target: Target, sizes: Mapping[str, int], dropped: Container[str]) -> object:
    if dropped and names.key(target.path) in dropped:
        return "dropped"
    if target.path[-1] != "/":
        return sizes.get(target.path, "")
    return "\0".join(f"{path}\0{sizes[path]}" for path in sorted(sizes) if target.holds(path))


def layouts(
    paths: Sequence[Iterable[str]], local_names: Sequence[Iterable[str]], sizes: Mapping[str, int]
) -> Iterator[str]:
    """`layout` for many tasks, given a column for each output. No record matches if a file is absent."""
    size = sizes.get
    lines = [
        (f"{path}\0{name}\0{size(path)}\n" for path, name in zip(*column))
        for column in zip(paths, local_names)
    ]
    return map(names.digest, lines[0] if len(lines) == 1 else map("".join, map(sorted, zip(*lines))))
