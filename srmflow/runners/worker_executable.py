"""The worker as one executable: a shell script that finds a Python, followed by a zipapp."""

import hashlib
import os
import shutil
import subprocess
import sys
import time
import zipfile
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from srmflow.campaign.remembered import recall, recall_bytes, remember, remember_bytes
from srmflow.worker import bytecode

_PACKAGE = Path(__file__).parents[1]
_WORKER_PARTS = ("errors.py", "version.py", "storage", "manifest", "tasks", "worker")
_LIBRARIES = ("h11", "tenacity")
_PYTHONS_OF_MACHINES = ("/usr/bin/python3", "python3.9")
"""A cluster's machines mostly have the system of its submit host, or else EL9."""
_COMPILING_SECONDS = 60
_FAILURE_SECONDS = 3600
"""How long a Python that failed to compile is left alone. It may only have met a busy host."""


def wrapper(name: str) -> Path:
    """A file of `wrappers/`, which lies inside the package in a wheel and beside it in a checkout."""
    installed = _PACKAGE / "wrappers" / name
    return installed if installed.exists() else _PACKAGE.parent / "wrappers" / name


def is_worker(path: Path) -> bool:
    """Whether the file is a worker of any version, or the empty file that `mktemp` made for one."""
    if zipfile.is_zipfile(path):
        return zipfile.Path(path, "srmflow/worker/").exists()
    return path.is_file() and not path.stat().st_size


def write_worker(path: Path) -> None:
    files = dict(_files())
    modules = [name for name in files if name.endswith(".py") and name != "__main__.py"]
    digest = hashlib.sha256(b"\0".join(name.encode() + files[name] for name in files)).hexdigest()[:32]
    files[bytecode.INDEX] = "\n".join([digest, *modules]).encode()
    script, pythons = wrapper("srmflow-worker").read_bytes(), _pythons()
    # Packing and compiling take longer than a small plan, as does finding out that a Python is no use.
    key = f"worker {digest} {script!r} {[(python, os.stat(python).st_mtime_ns) for python in pythons]}"
    expiry_key = f"expiry of {key}"
    if (known := recall_bytes(key)) and time.time() < float(recall(expiry_key) or 0):
        path.write_bytes(known)
    else:
        path.write_bytes(script)
        _append(path, files)
        compiled = [_compiled(python, path) for python in pythons]
        _append(path, dict(filter(None, compiled)))
        remember_bytes(key, path.read_bytes())
        remember(expiry_key, "inf" if all(compiled) else str(time.time() + _FAILURE_SECONDS))
    path.chmod(0o755)


def _append(path: Path, files: dict[str, bytes]) -> None:
    """Add files to the zip, without times, so that equal sources give equal executables."""
    with zipfile.ZipFile(path, "a") as archive:
        for name, content in files.items():
            packing = zipfile.ZIP_DEFLATED if name.endswith(".py") else zipfile.ZIP_STORED
            archive.writestr(zipfile.ZipInfo(name), content, packing, compresslevel=1)


def _files() -> Iterator[tuple[str, bytes]]:
    yield "__main__.py", Path(bytecode.__file__).read_bytes()
    yield "srmflow/__init__.py", b""
    for part in _WORKER_PARTS:
        yield from _modules(str(_PACKAGE / part), f"srmflow/{part}")
    for library in _LIBRARIES:
        spec = find_spec(library)
        assert spec is not None
        assert spec.origin is not None
        folder = Path(spec.origin).parent
        yield from _modules(str(folder), library)
        for licence in folder.parent.glob(f"{library}-*.dist-info/**/LICENSE*"):
            yield f"{library}/LICENSE", licence.read_bytes()


def _modules(path: str, name: str) -> Iterator[tuple[str, bytes]]:
    """The sources of a module or a package, each with its name in the archive."""
    if name.endswith(".py"):
        with open(path, "rb", buffering=0) as file:
            yield name, file.read()
    elif "." not in name and not name.endswith("__pycache__"):
        for entry in sorted(os.listdir(path)):
            yield from _modules(f"{path}/{entry}", f"{name}/{entry}")


def _pythons() -> list[str]:
    names = [sys.executable, os.environ.get("SRMFLOW_PYTHON", ""), *_PYTHONS_OF_MACHINES]
    return list(dict.fromkeys(os.path.realpath(found) for name in names if (found := shutil.which(name))))


def _compiled(python: str, executable: Path) -> tuple[str, bytes] | None:
    """The bytecode of that Python, with its name in the archive. None if it cannot run the worker."""
    command = [python, "-I", "-S", str(executable.absolute()), "compile"]
    try:
        answer = subprocess.run(command, capture_output=True, check=True, timeout=_COMPILING_SECONDS).stdout
    except (OSError, subprocess.SubprocessError):
        return None
    version, _, code = answer.partition(b"\n")
    return (f"bytecode/{version.decode()}", code) if code else None
