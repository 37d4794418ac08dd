"""The test servers. Each pytest process starts its own, when a test first asks for them."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pytest
from support.project import Project
from testgrid import S3, Grid, Pool, Slurm
from testgrid.rucio import Rucio
from testgrid.tools import require_sandbox

if "SRMFLOW_SANDBOX" in os.environ:  # the checkout may be read-only there
    os.environ.setdefault("HYPOTHESIS_STORAGE_DIRECTORY", f"{os.environ['SRMFLOW_SANDBOX']}/hypothesis")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--quick", action="store_true", help="only the fast tests that need no server")


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Files that use a scheduler take longest. They go first, so that no process is left alone with one."""
    if config.getoption("quick"):
        items[:] = filter(_is_quick, items)
    slow = {
        item.path
        for item in items
        if {"pool", "slurm"} & set(item.fixturenames) or "simulation" in item.nodeid
    }
    items.sort(key=lambda item: item.path not in slow)


def _is_quick(item: pytest.Item) -> bool:
    return not (
        {"grid", "s3", "rucio", "pool", "slurm"} & set(item.fixturenames) or item.get_closest_marker("slow")
    )


def _folder(prefix: str) -> Path:
    require_sandbox()
    return Path(tempfile.mkdtemp(prefix=prefix, dir=os.environ["SRMFLOW_SANDBOX"]))


@pytest.fixture(scope="session")
def grid() -> Iterator[Grid]:
    with Grid(_folder("grid-")) as running:
        yield running


@pytest.fixture(scope="session")
def pool() -> Iterator[Pool]:
    with Pool(_folder("pool-")) as running:
        yield running


@pytest.fixture(scope="session")
def slurm() -> Iterator[Slurm]:
    with Slurm(_folder("slurm-")) as running:
        yield running


@pytest.fixture
def slurm_env(slurm: Slurm, monkeypatch: pytest.MonkeyPatch) -> Iterator[Slurm]:
    """The cluster, with its settings in os.environ. Afterwards its queue is empty."""
    for name, value in slurm.env.items():
        monkeypatch.setenv(name, value)
    yield slurm
    slurm.drain()


@pytest.fixture
def grid_env(grid: Grid, monkeypatch: pytest.MonkeyPatch) -> Iterator[Grid]:
    """The grid, with its client settings in os.environ. Afterwards its servers run again, free of faults."""
    for name, value in grid.env.items():
        monkeypatch.setenv(name, value)
    grid.srm.reset()
    yield grid
    for protocol in ("root", "gsiftp", "srm"):
        grid.server(protocol).resume()
        grid.server(protocol).start()
    grid.srm.reset()


@pytest.fixture(scope="session")
def s3() -> Iterator[S3]:
    with S3(_folder("s3-")) as running:
        yield running


@pytest.fixture
def s3_env(s3: S3, monkeypatch: pytest.MonkeyPatch) -> S3:
    """The S3 servers, with their keys in os.environ. `s3.path(KEY)` is like a `Path`, with a `url`."""
    for name, value in s3.env.items():
        monkeypatch.setenv(name, value)
    return s3


@pytest.fixture(scope="session")
def rucio(grid: Grid) -> Iterator[Rucio]:
    with Rucio(_folder("rucio-"), grid) as running:
        yield running


@pytest.fixture
def project(tmp_path: Path) -> Project:
    (tmp_path / "project").mkdir()
    return Project(tmp_path / "project")
