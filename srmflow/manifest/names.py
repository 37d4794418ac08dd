"""Where the manifest's files lie, and what their names say. docs/manifest.md is the specification."""

from __future__ import annotations

import posixpath
import re
from base64 import urlsafe_b64encode
from collections.abc import Iterable, Iterator
from hashlib import blake2s
from typing import NamedTuple

ROOT = "_srmflow"
FORMAT = 3
"""The format that is written. `formats` has the rules of each."""
SHARD = 250
"""Numbered tasks in one folder. After all were redone once, it still holds under 1,000 entries."""
ALONE = "0"
"""The count of a task's first record."""
IN_PLACE = "inplace"
"""Said of a record whose files keep their upload names."""
BY_AUDIT = ".audit"
"""Ends the name of a marker that retires a record for its damage, and not on the user's word."""
PROBE = "_probe-"
"""Starts the name of a file that is written only to see how the storage answers."""
MARK = ".srmflow-"
"""In the name of every file of ours that lies beside the user's."""
NONE = "0"
"""The fingerprint of nothing."""
ADOPTED = "adopted."
"""Starts the basis of a record that `adopt` wrote."""
KEY_LENGTH = 6
_DIGEST_LENGTH = 12
_PART_LENGTH = KEY_LENGTH + 8
_ROOM = 148
"""For a record's leaf, `contents`, `sizes` and `etags`, so that its name stays within 255 bytes."""
_DEBRIS = re.compile(r"(.*/)?\.([^/]*)\.srmflow-(upload|aside)-([0-9a-f]{8})[0-9a-f]{12}", re.DOTALL)


class RecordName(NamedTuple):
    """The fields are text, as in the name: a plan compares a million of them and converts none."""

    leaf: str
    format: str
    listed: str
    """The `count` of the task's records that the writer had listed and fenced, or starts with `IN_PLACE`."""
    length: str
    layout: str
    code: str
    basis: str
    seal: str
    token: str
    """A digest of the content, which holds a random nonce."""
    inputs: str = ""
    """The fingerprint of the declared inputs. This and the next fields are empty if the format lacks them."""
    contents: str = ""
    sizes: str = ""
    """The digest of the sizes of the inputs that no other task shares, or `NONE`."""
    etags: str = ""
    """The digest of the ETags that an object store gave the files, or `NONE`."""

    def __str__(self) -> str:
        return "~".join(self).rstrip("~")

    @property
    def is_adopted(self) -> bool:
        """Whether `adopt` recorded the files. Before format 3 it gave them no code."""
        return self.code == NONE or self.basis.startswith(ADOPTED)

    @property
    def forerunners(self) -> int:
        """How many records its writer had listed, or 0 if the name does not say."""
        number = self.listed.removeprefix(f"{IN_PLACE}.").partition(".")[0]
        return int(number[:9]) if number.isdecimal() else 0

    def parts(self) -> dict[str, str] | None:
        """The digest of each output's content, by its `key`. None if the name does not tell them apart."""
        text = self.contents
        if not text or len(text) % _PART_LENGTH:
            return None
        starts = range(0, len(text), _PART_LENGTH)
        return {text[at : at + KEY_LENGTH]: text[at + KEY_LENGTH : at + _PART_LENGTH] for at in starts}


def parse(name: str) -> RecordName:
    return RecordName(*name.split("~"))


def locate(task: str) -> tuple[str, str]:
    """The folder that holds a task's entries, and the leaf that starts their names."""
    prefix, _, leaf = task.rpartition("/")
    if not prefix:
        return f"{ROOT}/{task}", "_"
    if leaf.isdigit():
        return shard(prefix, int(leaf)), leaf
    return f"{ROOT}/{prefix}", leaf


def shard(prefix: str, number: int) -> str:
    return f"{ROOT}/{prefix}/_{number - number % SHARD}"


def task_at(folder: str, leaf: str) -> str:
    """The inverse of `locate`."""
    prefix = re.sub(r"/_\d+$", "", folder.removeprefix(f"{ROOT}/"))
    return prefix if leaf == "_" else f"{prefix}/{leaf}"


def digest(text: str) -> str:
    return blake2s(text.encode("utf-8", "surrogateescape"), digest_size=6).hexdigest()


def count(records: Iterable[RecordName]) -> str:
    """How many records these are, and which: a number alone would match again after one had vanished."""
    tokens = sorted(name.token for name in records)
    return f"{len(tokens)}.{digest(' '.join(tokens))}" if tokens else ALONE


def _short(text: str) -> str:
    return urlsafe_b64encode(bytes.fromhex(digest(text))).decode()


def key(path: str) -> str:
    """Stands for an output's path in a name."""
    return _short(path)[:KEY_LENGTH]


def holders(path: str) -> Iterator[str]:
    """The paths of the outputs that could hold a file: its own, and those of the folders above it."""
    yield path
    yield from (path[: found.end()] for found in re.finditer("/(?!$)", path))


def contents(name: RecordName, held: Iterable[tuple[str, str]]) -> str:
    """The field that completes `name`, from each output's path and a summary of what it holds."""
    text = "".join(key(path) + _short(what) for path, what in sorted(held))
    taken = name.leaf + name.basis[_DIGEST_LENGTH:] + name.sizes + name.etags
    return text if text and len(taken + text) <= _ROOM else digest(text)


def digest_of_pairs(pairs: Iterable[tuple[str, object]]) -> str:
    """The digest for a name's `sizes` or `etags`. The order makes no difference."""
    lines = sorted(f"{name}\0{value}\n" for name, value in pairs)
    return digest("".join(lines)) if lines else NONE


def seal(record: str, files: Iterable[tuple[str, str]]) -> str:
    """The digest of a record's own Adler-32 and of its files', given by path."""
    return digest(" ".join([record, *(adler32 for _, adler32 in sorted(files))]))


def beside(path: str, kind: str, token: str) -> str:
    """A hidden name beside `path`, which no `*` of the user's matches. `kind` is upload or aside."""
    folder, name = posixpath.split(path)
    return posixpath.join(folder, f".{name[:200]}{MARK}{kind}-{token}")


class Debris(NamedTuple):
    final: str
    kind: str
    time: int


def debris(path: str) -> Debris | None:
    """The inverse of `beside`, or None for any other path."""
    match = _DEBRIS.fullmatch(path) if MARK in path else None
    return Debris((match[1] or "") + match[2], match[3], int(match[4], 16)) if match else None
