"""The worker as one executable: a shell script that finds a Python, followed by a zipapp."""

import io
import os
import time
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import cache_from_source, find_spec
from pathlib import Path

import srmflow

_PACKAGE = Path(srmflow.__file__).parent
_EARLIEST = 4e8  # a zip archive knows no time before 1980
_WORKER_PARTS = ("errors.py", "version.py", "storage", "manifest", "tasks", "worker")
_LIBRARIES = ("h11", "tenacity")
_MAIN = "from srmflow.worker.main import main\n\nraise SystemExit(main())\n"


def wrapper(name: str) -> Path:
    """A file of `wrappers/`, which lies inside the package in a wheel and beside it in a checkout."""
    installed = _PACKAGE / "wrappers" / name
    return installed if installed.exists() else _PACKAGE.parent / "wrappers" / name


def is_bundle(path: Path) -> bool:
    """Of any version, or the empty file that `mktemp` made for one."""
    if zipfile.is_zipfile(path):
        return zipfile.Path(path, "srmflow/worker/").exists()
    return path.is_file() and not path.stat().st_size


def write_bundle(path: Path) -> None:
    content = io.BytesIO()
    content.write(wrapper("srmflow-worker").read_bytes())
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(zipfile.ZipInfo("__main__.py"), _MAIN)
        archive.writestr(zipfile.ZipInfo("srmflow/__init__.py"), "")
        for part in _WORKER_PARTS:
            for source, name in _modules(str(_PACKAGE / part), f"srmflow/{part}"):
                _add_module(archive, source, name)
        for library in _LIBRARIES:
            _add_library(archive, library)
    path.write_bytes(content.getbuffer())
    path.chmod(0o755)


def _add_library(archive: zipfile.ZipFile, library: str) -> None:
    spec = find_spec(library)
    assert spec is not None
    assert spec.origin is not None
    folder = Path(spec.origin).parent
    for source, name in _modules(str(folder), library):
        _add_module(archive, source, name)
    for licence in folder.parent.glob(f"{library}-*.dist-info/**/LICENSE*"):
        _add(archive, str(licence), f"{library}/LICENSE")


def _add_module(archive: zipfile.ZipFile, source: str, name: str) -> None:
    _add(archive, source, name)
    with suppress(FileNotFoundError):  # halves the start of a worker that has our Python version
        _add(archive, cache_from_source(source), f"{name}c")


def _modules(path: str, name: str) -> Iterator[tuple[str, str]]:
    """The sources of a module or a package, each with its name in the archive."""
    if name.endswith(".py"):
        yield path, name
    elif "." not in name and not name.endswith("__pycache__"):
        for entry in sorted(os.listdir(path)):
            yield from _modules(f"{path}/{entry}", f"{name}/{entry}")


def _add(archive: zipfile.ZipFile, path: str, name: str) -> None:
    """The time is kept, because Python uses bytecode only if it matches the time of its source."""
    with open(path, "rb", buffering=0) as file:
        changed = time.localtime(max(os.fstat(file.fileno()).st_mtime, _EARLIEST))
        archive.writestr(zipfile.ZipInfo(name, changed[:6]), file.read())
