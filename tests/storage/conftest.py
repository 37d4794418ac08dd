import contextlib
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
from support.clients import area, front  # noqa: F401
from testgrid import Grid

from srmflow.storage import credentials
from srmflow.storage.gfal.backend import Gfal2Backend
from srmflow.storage.settings import Transfer
from srmflow.storage.webdav.backend import WebdavBackend
from srmflow.storage.xrootd.backend import XrootdBackend

NATIVE = {"native-davs": WebdavBackend, "native-root": XrootdBackend}


@pytest.fixture(autouse=True)
def _no_stray_credentials(monkeypatch: pytest.MonkeyPatch, tmp_path: Path) -> None:
    monkeypatch.setattr(credentials, "_SHARED_FOLDER", tmp_path)


@pytest.fixture
def connect(grid_env: Grid) -> Iterator[Callable[..., Gfal2Backend]]:
    """Makes gfal2, or one of NATIVE, from keyword settings, and closes it after the test."""

    def make(kind="", **settings):
        backend = NATIVE.get(kind, Gfal2Backend)(Transfer(**settings))
        return stack.enter_context(contextlib.closing(backend))

    with contextlib.ExitStack() as stack:
        yield make


@pytest.fixture
def folder(grid: Grid) -> Path:
    """A new folder on the grid, with `file` in it. `grid.url` takes absolute paths too."""
    path = Path(tempfile.mkdtemp(dir=grid.data))
    (path / "file").write_bytes(b"content")
    return path


@pytest.fixture
def children() -> Callable[[], set[int]]:
    """Gives the ids of this process's gfal2 children."""

    def find() -> set[int]:
        found = set()
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                parent = int((process / "stat").read_text().rpartition(")")[2].split()[1])
                if parent == os.getpid() and b"srmflow_child" in (process / "cmdline").read_bytes():
                    found.add(int(process.name))
        return found

    others = find()
    return lambda: find() - others
