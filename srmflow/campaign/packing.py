"""Packs an archive or an image's folder for the storage, where others may read it.

`.git` is left out, and an archive with a credential or an editable package in it is refused.
"""

import io
import re
import shutil
import stat
import tarfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from srmflow.campaign.screening import is_credential
from srmflow.campaign.software import contents, is_in_git
from srmflow.errors import UsageError, first_few
from srmflow.storage.credentials import own_secrets
from srmflow.tasks.spec import Software
from srmflow.worker import archives

_LARGEST_CREDENTIAL = 64 << 10
_INSTALLED = re.compile(
    r"(^|/)(site-packages|dist-packages|conda-meta|node_modules|lib(64)?/python[\d.]+t?)/"
)
"""Installed packages are public, and the tests of some hold keys."""
_MAY_POINT_OUTSIDE = re.compile(r"(^|/)(site|dist)-packages/[^/]+(\.pth|\.egg-link|_finder\.py)$")
_OUTER_PATH = re.compile(rb"^(/.*?)\s*$|^MAPPING\b.*?: '(/[^']*)'", re.MULTILINE)
_OTHERS_READ = 0o044
_NAMED = 5


class _File(NamedTuple):
    name: str
    mode: int
    size: int
    content: Callable[[], IO[bytes] | None]


def packed_for_storage(software: Software, scratch: Path, *, is_image: bool) -> Path:
    """The file to store: the user's own, or one in `scratch`. An image is not searched for secrets."""
    source, packed = Path(software.source), scratch / "software"
    try:
        if software.kind == "folder":
            if not is_image:
                _screen(_files_in_folder(source))
            entries = (name for name, _ in contents(source, is_image=is_image))
            archives.pack(source, entries, packed, compressed=True)
            return packed
        archives.check(source, software.kind)
        return _from_zip(source, packed) if software.kind == "zip" else _from_tar(source, packed)
    except OSError as error:
        raise UsageError(f"cannot pack it: {error}", "Set TMPDIR to a folder with room.") from None


def _screen(files: Iterable[_File]) -> None:
    own = [secret.encode() for secret in own_secrets()]
    credentials, private, any_public = [], [], False
    for file in files:
        any_public |= bool(file.mode & _OTHERS_READ)
        if _MAY_POINT_OUTSIDE.search(file.name) and (stream := file.content()):
            with stream:
                _refuse_editable(file.name, stream.read())
        if not 0 < file.size <= _LARGEST_CREDENTIAL or _INSTALLED.search(file.name):
            continue
        if stream := file.content():
            with stream:
                if is_credential(file.name, stream.read(), own):
                    credentials.append(file.name)
                elif not file.mode & (_OTHERS_READ | stat.S_IXUSR):
                    private.append(file.name)
    remedy = "Take it out of the archive. Under `ship`, a file reaches the jobs without the storage."
    if credentials:
        raise UsageError(
            f"a credential would be readable on the storage: {first_few(credentials, _NAMED)}", remedy
        )
    if private and any_public:  # with a strict umask, all files are private and the mode tells nothing
        raise UsageError(
            f"a file that only you may read would be readable on the storage: {first_few(private, _NAMED)}",
            f"{remedy} If it is no secret, allow it with `chmod a+r`.",
        )


def _refuse_editable(name: str, content: bytes) -> None:
    """`pip install -e` leaves only the path of the source, which jobs may not see, and which can change."""
    for plain, mapped in _OUTER_PATH.findall(content):
        path = (plain or mapped).decode(errors="replace")
        if not path.startswith(("/usr/", "/cvmfs/")):
            raise UsageError(
                f"it has an editable package, whose code stays in {path} (see {Path(name).name})",
                "Install that package into the archive: `pip install` without -e, again after each edit.",
            )


def _files_in_folder(folder: Path) -> Iterator[_File]:
    for name, status in contents(folder):
        if stat.S_ISREG(status.st_mode):
            yield _File(name, status.st_mode, status.st_size, partial(io.FileIO, folder / name))


def _from_tar(source: Path, packed: Path) -> Path:
    with tarfile.open(source) as tar:
        files = (one for one in tar if one.isfile() and not is_in_git(one.name))
        _screen(_File(one.name, one.mode, one.size, partial(tar.extractfile, one)) for one in files)
        if not any(is_in_git(one.name) for one in tar):
            return source
        with tarfile.open(packed, "w:gz", compresslevel=1) as copy:
            for one in tar:
                if not is_in_git(one.name):
                    copy.addfile(one, tar.extractfile(one) if one.isfile() else None)
    return packed


def _from_zip(source: Path, packed: Path) -> Path:
    with zipfile.ZipFile(source) as archive:
        kept = [one for one in archive.infolist() if not is_in_git(one.filename)]
        _screen(
            _File(one.filename, one.external_attr >> 16 or 0o644, one.file_size, partial(archive.open, one))
            for one in kept
        )
        if len(kept) == len(archive.infolist()):
            return source
        with zipfile.ZipFile(packed, "w") as copy:
            for one in kept:
                with archive.open(one) as old, copy.open(one, "w") as new:
                    shutil.copyfileobj(old, new)
    return packed
