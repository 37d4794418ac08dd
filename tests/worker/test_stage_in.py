"""An input arrives whole, or the task fails."""

import contextlib
import tempfile
from pathlib import Path

import pytest
from support.expect import fails
from testgrid import traits

from srmflow.storage.faults import Fault
from srmflow.storage.retry import Patience
from srmflow.storage.settings import Transfer
from srmflow.storage.store import connect
from srmflow.tasks.spec import Input
from srmflow.worker.stage_in import stage_inputs


@pytest.fixture
def stage(tmp_path, monkeypatch):
    """Stages one input, and returns the names that arrived."""
    monkeypatch.setattr("srmflow.storage.folder_inputs.SECOND_LOOKS", (0, 0, 0))

    def run(url, name="in/", client="auto", patience=None):
        with connect(str(tmp_path), Transfer(client=client)) as store:
            store = store.waiting(patience or store.patience)
            return sorted(copy.name for copy in stage_inputs(store, [Input(name, (url,))], tmp_path))

    return run


@pytest.fixture
def tree(grid_env):
    area = Path(tempfile.mkdtemp(dir=grid_env.data))
    (area / "sub").mkdir()
    for name in ("a", "sub/b"):
        (area / name).write_text(name)
    return area


@pytest.mark.parametrize("client", ["native", "gfal2"])
@pytest.mark.parametrize("below", ["", "/sub"])
def test_a_listing_that_fails_once_is_tried_again(below, client, stage, front, tree):
    site = front(traits.folder_alone(f"{tree.name}{below}/?$", times=1))
    assert stage(site.url(tree.name), client=client) == ["in/a", "in/sub/b"]


def test_a_listing_that_is_short_once_or_always_empty(stage, front, tree):
    site = front(lambda call: traits.omit("/a")(call) if len(site.calls) < 3 else None)
    assert stage(site.url(tree.name)) == ["in/a", "in/sub/b"]
    with fails(Fault.PARTIAL, "shows as empty"):
        stage(front(traits.folder_alone("", times=99)).url(tree.name))


@pytest.mark.parametrize("server", ["apache", "davs", "nginx"])
def test_hidden_files_and_empty_subfolders(server, stage, grid, tree):
    (tree / ".rootrc").touch()
    (tree / "empty").mkdir()
    with fails(Fault.PARTIAL, "start with a dot") if server == "nginx" else contextlib.nullcontext():
        assert stage(grid.url(server, tree)) == ["in/.rootrc", "in/a", "in/sub/b"]
    assert sorted(path.name for path in tree.iterdir()) == [".rootrc", "a", "empty", "sub"]


@pytest.mark.parametrize(
    ("server", "fault"), [("uncached-rclone", Fault.PARTIAL), ("root", Fault.PERMISSION)]
)
def test_a_subfolder_that_cannot_be_read(server, fault, stage, grid, tree):
    assert stage(grid.url(server, tree)) == ["in/a", "in/sub/b"]
    (tree / "sub").chmod(0)
    try:
        with fails(fault, "sub"):
            stage(grid.url(server, tree))
    finally:
        (tree / "sub").chmod(0o755)
        grid.server("uncached-rclone").stop()


@pytest.mark.parametrize("client", ["native", "gfal2"])
def test_a_file_whose_disk_server_is_restarting_is_waited_for(client, stage, grid, tree):
    """dCache flags it as offline and not as backed up, and so does this xrootd."""
    (tree / "a").rename(tree / "a.tape")
    patience = Patience(60, report=lambda *_: (tree / "a.tape").rename(tree / "a"))
    assert stage(grid.tape_url(tree / "a"), "a", client, patience) == ["a"]
