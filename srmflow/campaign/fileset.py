"""Reads a coffea fileset: JSON that gives each dataset's files and metadata."""

import gzip
import hashlib
import json
import math
import os
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from srmflow.campaign import lists
from srmflow.campaign.key_errors import at
from srmflow.campaign.templates import RESERVED
from srmflow.errors import UsageError, first_few
from srmflow.storage import urls
from srmflow.storage.redact import mask
from srmflow.tasks.spec import Member

MAX_BYTES = 128 << 20
_SHAPE = 'Write it like {"ttbar": {"files": {"root://se.example.org//a.root": "Events"}, "metadata": {}}}.'
_CACHES = ("form", "compressed_form", "uuid", "num_entries", "steps", "format")
"""What coffea's preprocessing read from the files. A job reads it again."""


@dataclass(frozen=True)
class Dataset:
    name: str
    """Fit to name a sample. It depends on no other dataset."""
    members: tuple[Member, ...]
    """Its files, as a list gives them."""
    values: dict[str, str]
    """Its metadata, with `dataset`, its name in the fileset, and `treename` if it names a tree."""
    unset: tuple[str, ...] = ()
    """The placeholders of its metadata that are null or NaN, and so have no value."""


def read_fileset(path: Path) -> tuple[list[Dataset], list[str]]:
    """The datasets that have files, and notes on all that is not carried over."""
    datasets: dict[str, Dataset] = {}
    notes: dict[str, list[str]] = {}
    document = _parse(path)
    for title, entry in _entries(document, path.name):
        with at(f"{path.name}, dataset {title!r}"):
            dataset, remarks = _dataset(title, entry, Path(os.path.abspath(path)).parent)
            if dataset.name in datasets:
                raise UsageError(f"another dataset is also the sample {dataset.name}", "Rename one.")
        if dataset.members:
            datasets[dataset.name] = dataset
        for remark in remarks:
            notes.setdefault(remark, []).append(title)
    if not datasets:
        raise UsageError(f"{path} lists no file", _SHAPE)
    if sum(len(dataset.members) for dataset in datasets.values()) > lists.MAX_LINES:
        raise UsageError(f"{path} has more than {lists.MAX_LINES:,} files", "Split the campaign.")
    return list(datasets.values()), [
        f"{path.name}, {first_few(titles, 1)}: {remark}." for remark, titles in notes.items()
    ]


def _parse(path: Path) -> Any:
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise UsageError(f"{path} holds more than {MAX_BYTES >> 20} MiB", "Split the campaign.")
        with at(path.name):
            return json.loads(content, object_pairs_hook=_without_twins)
    except (OSError, EOFError, zlib.error) as error:
        raise UsageError(f"cannot read {path}: {error}", "Check the path.") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(
            f"{path} is not valid JSON: {error}", "Write it with json.dump. A plain list goes under `files`."
        ) from None


def _without_twins(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table = dict(pairs)
    if len(table) == len(pairs):
        return table
    for key, value in pairs:
        if table[key] != value:
            raise UsageError(f"{key!r} is there twice", "Remove or rename one.")
    return table


def _entries(document: Any, name: str) -> Iterator[tuple[str, Any]]:
    """Each dataset with its title. They may be grouped once, as processes and their variations are."""
    if not isinstance(document, dict) or isinstance(document.get("files"), list):
        raise UsageError(f"{name} does not name its datasets", _SHAPE)
    for title, entry in document.items():
        parts = entry.items() if isinstance(entry, dict) and "files" not in entry else ()
        if parts and all(
            isinstance(part, list) or (isinstance(part, dict) and "files" in part) for _, part in parts
        ):
            yield from ((f"{title}__{variation}", part) for variation, part in parts)
        else:
            yield title, entry


def _dataset(title: str, entry: Any, folder: Path) -> tuple[Dataset, set[str]]:
    if isinstance(entry, list) or (isinstance(entry, dict) and all("." in key for key in entry)):
        entry = {"files": entry}
    if not isinstance(entry, dict) or not isinstance(entry.get("files"), list | dict | str):
        raise UsageError("it has no `files`", _SHAPE)
    metadata = entry.get("metadata") or {}
    if not isinstance(metadata, dict):
        raise UsageError("its metadata are no JSON object", _SHAPE)
    addresses, trees, notes = _files(entry["files"], folder)
    named = {tree or _text(entry.get("treename") or metadata.get("treename")) for tree in trees}
    if len(named) > 1:
        raise UsageError(f"its files name different trees: {sorted(named)}", "Make a dataset of each.")
    others = [item for item in entry.items() if item[0] not in ("files", "metadata", "treename", *_CACHES)]
    values = {"treename": named.pop()} if any(named) else {}
    unset = []
    for key, value in (*metadata.items(), *others):
        word, text = _placeholder(key), _text(value)
        if value is None or (isinstance(value, float) and math.isnan(value)):
            unset.append(word)
            continue
        if key not in ("treename", "dataset") and values.get(word, text) != text:
            raise UsageError(f"two of its values would be {{{word}}}", "Rename one.")
        if mask(text) != text:
            notes.add(f"{{{word}}} holds a credential, which all who can read the storage will see")
        values.setdefault(word, text)
    values.setdefault("dataset", title)
    members: tuple[Member, ...] = tuple({"file": address} for address in dict.fromkeys(addresses))
    if len(members) < len(addresses):
        notes.add("a file that is listed twice counts once")
    if not members:
        notes.add("it has no files, so it is no sample")
    return Dataset(_sample_name(title), members, dict(sorted(values.items())), tuple(unset)), notes


def _files(files: list[Any] | dict[str, Any] | str, folder: Path) -> tuple[list[str], set[str], set[str]]:
    """The addresses, the trees that they name, and notes."""
    addresses, trees, notes = [], set(), set()
    for item in files.items() if isinstance(files, dict) else [files] if isinstance(files, str) else files:
        if isinstance(item, dict):
            item = item.get("path"), {key: value for key, value in item.items() if key != "path"}
        address, about = item if isinstance(item, tuple) else (item, None)
        if not isinstance(address, str) or not isinstance(about, dict | str | None):
            raise UsageError("one of its files is no address", _SHAPE)
        if isinstance(about, dict):
            with at(address):
                notes |= _left_out(about)
            about = about.get("object_path")
        if ".root:" in address and not about:  # uproot's way to name a tree
            stem, _, about = address.rpartition(".root:")
            address = f"{stem}.root"
        if not urls.is_absolute(os.path.expanduser(address)):
            notes.add("a relative path counts by its full address, so moving the folder makes new events")
        addresses.append(_address(address, folder))
        trees.add(_text(about))
    return addresses, trees, notes


def _address(text: str, folder: Path) -> str:
    if "*" in text or not text.strip():
        raise UsageError(f"{text!r} is not the address of one file", "List each file.")
    return urls.normalise(text) if urls.is_absolute(text) else urls.resolve(text, folder)


def _left_out(about: dict[str, Any]) -> set[str]:
    """Notes on what is not used of a file. `steps` that select entries would change results, and fail."""
    notes = {f"a file's `{key}` is not used" for key in about.keys() - {"object_path", *_CACHES}}
    if not (steps := about.get("steps")):
        return notes
    reached = 0
    for step in steps if isinstance(steps, list) and isinstance(steps[0], list) else [steps]:
        reached = step[1] if isinstance(step, list) and len(step) == 2 and step[0] == reached else -1
    if reached != about.get("num_entries"):
        raise UsageError(
            "its `steps` may cover only part of it, and a job gets whole files", "Remove `steps` to read all."
        )
    return notes | {"`steps` are not used, since a job gets whole files"}


def _text(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value)


def _placeholder(key: str) -> str:
    word = re.sub(r"\W+", "_", key.strip(), flags=re.ASCII)
    return f"{word}_" if word in (*RESERVED, "sample") else word if word.isidentifier() else f"_{word}"


def _sample_name(title: str) -> str:
    name = re.sub(r"[^A-Za-z0-9_.+-]+", "_", title).lstrip("_.")
    if 0 < len(name) <= 64 and not re.fullmatch(r"batch\d+", name):
        return name
    return f"{name[:55]}-{hashlib.sha256(ascii(title).encode()).hexdigest()[:8]}"
