"""A storage on a file system."""

import pytest
from support.expect import fails

from srmflow.storage.atomic_write import atomic_write
from srmflow.storage.faults import Fault
from srmflow.storage.folder import FolderBackend


@pytest.mark.parametrize(
    ("call", "path"), [("stat", "/a"), ("stat", "/b/a"), ("listdir", ""), ("names", "/b")]
)
def test_what_lies_behind_a_link_to_nothing_is_not_absent(call, path, tmp_path):
    (tmp_path / "data").symlink_to(tmp_path / "disk")
    with fails(Fault.TRANSIENT, "data: .* a link to nothing"):
        getattr(FolderBackend(), call)(f"{tmp_path}/data{path}")
    (tmp_path / "disk").mkdir()
    with fails(Fault.ABSENT):
        FolderBackend().stat(f"{tmp_path}/data/b/a")


def test_a_write_that_fails_leaves_no_draft(tmp_path):
    (tmp_path / "proxy").mkdir()
    with pytest.raises(IsADirectoryError):
        atomic_write(tmp_path / "proxy", "secret")
    assert [path.name for path in tmp_path.iterdir()] == ["proxy"]
