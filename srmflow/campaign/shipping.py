"""The local files that travel with a group's jobs, and the fingerprint of its code."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from srmflow.campaign.software import sha256
from srmflow.errors import UsageError
from srmflow.manifest import names
from srmflow.storage import urls

MAX_BYTES = 1 << 30


def resolve(entries: Sequence[str] | Mapping[str, str], base: Path) -> dict[str, Path]:
    """The files of `ship`, by their names in the job's folder.

    Unless a table names it, a file below the campaign's folder keeps its path, and any other its name.
    """
    shipped: dict[str, Path] = {}
    for given, entry in entries.items() if isinstance(entries, Mapping) else ((None, e) for e in entries):
        source = Path(os.path.normpath(base / os.path.expanduser(entry)))
        if not os.path.exists(source):
            raise UsageError(
                f"{entry} does not exist", f"Restore it, or correct its path, which starts at {base}."
            )
        if base.is_relative_to(source):
            raise UsageError(f"{entry} holds the campaign's own folder", "Name the files that the job needs.")
        name = source.relative_to(base).as_posix() if source.is_relative_to(base) else source.name
        name = name if given is None else urls.relative_path(given).rstrip("/")
        if shipped.setdefault(name, source) != source:
            raise UsageError(f"two files would be named {name} in the job's folder", "Rename one.")
    if not isinstance(entries, Mapping):
        return shipped
    for name, source in shipped.items():
        for above in map(str, Path(name).parents):
            if above in shipped and shipped[above] / Path(name).relative_to(above) != source:
                raise UsageError(f"{name} would lie within {above} in the job's folder", "Rename one.")
    return shipped


def left_behind(folder: str, entries: Sequence[str]) -> set[str]:
    """Python's caches, and links to nothing, such as the lock file of an open editor."""
    return {name for name in entries if name == "__pycache__" or not os.path.exists(f"{folder}/{name}")}


def files_of(shipped: Mapping[str, Path]) -> Iterator[tuple[str, Path]]:
    """Each file with its name in the job's folder. Links are followed, and a loop of them is refused."""
    for name, source in sorted(shipped.items()):
        if source.is_dir():
            yield from _files_below(name, source, ())
        else:
            yield name, source


def _files_below(name: str, folder: Path, above: tuple[Path, ...]) -> Iterator[tuple[str, Path]]:
    real = folder.resolve()
    if any(one.is_relative_to(real) for one in above):
        raise UsageError(
            f"{name} is a link to a folder that holds it, so a copy would never end",
            "Remove the link, or give the folder as `archive` under [environment], which keeps links.",
        )
    _, folders, files = next(os.walk(folder), ("", [], []))
    skipped = left_behind(str(folder), [*folders, *files])
    for file in sorted(set(files) - skipped):
        yield f"{name}/{file}", folder / file
    for inner in sorted(set(folders) - skipped):
        yield from _files_below(f"{name}/{inner}", folder / inner, (*above, real))


def fingerprint(shipped: Mapping[str, Path], *commands: Sequence[str]) -> str:
    digests, size = [], 0
    for name, path in files_of(shipped):
        try:
            size += path.stat().st_size
            if size > MAX_BYTES or not path.is_file():
                raise UsageError(
                    f"{name} is no plain file, or the files pass 1 GiB", "Put big files under `inputs`."
                )
            digests.append((name, sha256(path)))
        except OSError as error:
            raise UsageError(f"cannot read {path}: {error.strerror}", "Make it readable.") from None
    return names.digest(json.dumps([commands, digests]))
