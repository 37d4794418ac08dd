"""Packs and unpacks archives. Whatever one holds, nothing is written outside its folder."""

from __future__ import annotations

import os
import posixpath
import shutil
import stat
import time
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any, Callable, NamedTuple

from srmflow.errors import UsageError


class _Member(NamedTuple):
    name: str
    kind: str
    """file, folder, link, hard link, or special file"""
    mode: int
    time: float
    target: str
    content: Callable[[], IO[bytes] | None]


def pack(folder: Path, entries: Iterable[str], archive: Path, *, compressed: bool) -> None:
    """Pack just these entries as a tar file, without what lies in those that are folders.

    A link by full path into `folder` becomes relative, so that it holds wherever the archive is unpacked.
    """

    import tarfile  # here and below, since most jobs have no archive

    def movable(member: tarfile.TarInfo) -> tarfile.TarInfo:
        if member.issym() and os.path.isabs(member.linkname) and (inner := link_target(folder, member.name)):
            member.linkname = posixpath.relpath(inner, posixpath.dirname(member.name) or ".")
        return member

    options: dict[str, Any] = {"mode": "w:gz", "compresslevel": 1} if compressed else {"mode": "w"}
    with tarfile.open(archive, **options) as tar:
        for name in entries:
            tar.add(folder / name, name, recursive=False, filter=movable)


def link_target(folder: Path, link: str) -> str | None:
    """The name in `folder` that a link there points to, if it stays inside."""
    for root in (folder.absolute(), folder.resolve()):
        target = Path(os.path.normpath((root / link).parent / os.readlink(folder / link)))
        if target.is_relative_to(root):
            return target.relative_to(root).as_posix()
    return None


def check(archive: Path, kind: str) -> None:
    """Raises `UsageError` for what `unpack` would refuse."""
    _each(archive, kind, lambda member: None)


def unpack(archive: Path, kind: str, folder: Path) -> None:
    """Unpack a `kind` of zip, or else a tar file. A link may point anywhere, as those of a venv do."""
    made = {folder}

    def extract(member: _Member) -> None:
        path = folder / member.name
        if (parent := path if member.kind == "folder" else path.parent) not in made:
            parent.mkdir(parents=True, exist_ok=True)
            made.add(parent)
        if member.kind == "folder":
            return
        path.unlink(missing_ok=True)
        if member.kind == "link":
            path.symlink_to(member.target)
        elif member.kind == "hard link":
            shutil.copy2(folder / member.target, path)  # not every file system has them
        elif source := member.content():
            with source, path.open("xb") as file:
                shutil.copyfileobj(source, file)
            path.chmod(member.mode & 0o777 | stat.S_IRUSR)
            os.utime(path, (member.time, member.time))

    folder.mkdir(parents=True, exist_ok=True)
    _each(archive, kind, extract)


def _each(archive: Path, kind: str, act: Callable[[_Member], None]) -> None:
    kinds = {".": "folder"}
    try:
        for member in _zip_members(archive) if kind == "zip" else _tar_members(archive):
            member = member._replace(name=posixpath.normpath(member.name))
            if fault := _fault(member, kinds):
                raise UsageError(f"{member.name} in the archive {fault}", "Pack the archive without it.")
            kinds[member.name] = member.kind
            act(member)
    except (UsageError, MemoryError):
        raise
    except Exception as error:  # each format and compression has errors of its own
        if isinstance(error, OSError) and error.errno:
            raise
        raise UsageError(f"the archive is damaged: {error}", "Pack it again.") from None


def _fault(member: _Member, kinds: dict[str, str]) -> str:
    """Why a member is refused, or nothing. `kinds` has those before it, and gains the folders above it."""
    if member.name.partition("/")[0] in ("", ".."):
        return "would lie outside its folder"
    if member.kind == "special file":
        return "is a device or a pipe"
    if member.kind == "hard link" and kinds.get(member.target) not in ("file", "hard link"):
        return "is a hard link to no file of the archive"
    if kinds.get(member.name, member.kind) != member.kind:
        return f"is both a {kinds[member.name]} and a {member.kind}"
    above = member.name
    while above := above.rpartition("/")[0]:
        if kinds.setdefault(above, "folder") != "folder":
            return f"would be written through the {kinds[above]} {above}"
    return ""


def _tar_members(archive: Path) -> Iterator[_Member]:
    import tarfile

    with tarfile.open(archive) as tar:
        while info := tar.next():
            tar.members.clear()  # type: ignore[attr-defined]  # 200,000 of them would take 100 MB
            tests = {"file": info.isfile, "folder": info.isdir, "link": info.issym, "hard link": info.islnk}
            kind = next((kind for kind, test in tests.items() if test()), "special file")
            target = posixpath.normpath(info.linkname) if info.islnk() else info.linkname
            yield _Member(info.name, kind, info.mode, info.mtime, target, partial(tar.extractfile, info))


def _zip_members(archive: Path) -> Iterator[_Member]:
    import zipfile

    with zipfile.ZipFile(archive) as file:
        for info in file.infolist():
            mode, changed = info.external_attr >> 16 or 0o644, time.mktime((*info.date_time, 0, 0, -1))
            kind = "folder" if info.is_dir() else "link" if stat.S_ISLNK(mode) else "file"
            target = os.fsdecode(file.read(info)) if kind == "link" else ""
            yield _Member(info.filename, kind, mode, changed, target, partial(file.open, info))
