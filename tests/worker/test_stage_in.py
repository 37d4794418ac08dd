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


@pytest.mark.parametrize("below", ["", "/sub"])
def test_a_listing_that_fails_once_is_tried_again(below, stage, front, tree):
    site = front(traits.folder_alone(f"{tree.name}{below}/?$", times=1))
    assert stage(site.url(tree.name)) == ["in/a", "in/sub/b"]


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


def test_nginx_in_front_of_another_server_is_no_reason_to_refuse(stage, front, tree):
    def as_nginx(call):
        reply = call.forward()
        reply.headers["Server"] = "nginx/1.26"
        return reply

    rivals = tree / ".probe.srmflow-0123456789abcdef"
    rivals.touch()
    assert stage(front(as_nginx).url(tree.name)) == ["in/a", "in/sub/b"]
    rivals.unlink()
    assert stage(front(as_nginx).url(tree.name)) == ["in/a", "in/sub/b"]
    read_only = front(traits.refuse("PUT", 403), as_nginx).url(tree.name)
    with fails(Fault.PARTIAL, "start with a dot"):
        stage(read_only)
    (tree / "sub/.rc").touch()
    assert stage(read_only) == ["in/a", "in/sub/.rc", "in/sub/b"]


def test_a_link_to_nothing_in_a_folder_is_not_passed_over(stage, tmp_path_factory):
    folder = tmp_path_factory.mktemp("input")
    (folder / "a").touch()
    (folder / "b").symlink_to(folder / "unmounted/b")
    with fails(Fault.ABSENT, "/b: .*link"):
        stage(str(folder))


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
