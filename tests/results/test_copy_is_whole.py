"""`copy` exits with 0 only if the target has files of its own for every result."""

import os
import shutil

import pytest
from support.campaigns import load, minimal, work

import srmflow
from srmflow.planning.access import opened
from srmflow.results.copy.campaign import copy_campaign
from srmflow.storage.folder import FolderBackend


def linked_storage(project):
    (project.folder / "new").symlink_to("store")


def linked_folder(project):
    (project.folder / "new").mkdir()
    (project.folder / "new/out").symlink_to("../store/out")


def linked_files(project, link=os.symlink):
    shutil.copytree(project.folder / "store", project.folder / "new", copy_function=link)


@pytest.mark.parametrize(
    "link", [linked_storage, linked_folder, linked_files, lambda project: linked_files(project, os.link)]
)
@pytest.mark.parametrize("described", [True, False])
def test_two_addresses_of_the_same_files_are_noticed_although_the_records_lie_elsewhere(
    project, link, described
):
    minimal(project, storage='"store"\nmanifest = "rec"', outputs='{ out = "out/{event}" }', count=1)
    work(project)
    link(project)
    with (
        opened(load(project)) as (store, workflow),
        pytest.raises(srmflow.UsageError, match="another address"),
    ):
        copy_campaign(store, workflow if described else None, str(project.folder / "new"), "", None)
    assert os.listdir(project.folder / "store/out") == ["0"]
    assert not list(project.folder.glob("new/_srmflow/events/*/*"))


def test_a_servers_links_to_the_source_are_no_copy(project, grid_env, tmp_path):
    minimal(project, count=1)
    work(project)
    source, copy = project.folder / "store/ev0.out", grid_env.data / f"{tmp_path.name}-linked"
    os.utime(source, (1e9, 1e9))
    copy.mkdir()
    (copy / "ev0.out").symlink_to(source)
    url = grid_env.url("davs", copy.name)
    (failure,) = project.json("copy", "--to", url, status=1)["failures"]
    assert (failure["task"], failure["kind"], source.read_text()) == ("events/0", "linked", "0\n")
    (copy / "ev0.out").unlink()
    shutil.copy(source, copy)
    assert project.json("copy", "--to", url)["files"] == 0


@pytest.mark.parametrize("damage", ["changed", "cut", "not found"])
def test_a_record_that_cannot_be_read_names_its_task(project, monkeypatch, damage):
    minimal(project)
    work(project)
    (record,) = project.folder.glob("store/_srmflow/events/_0/1~*")
    read = FolderBackend.read
    if damage == "not found":
        monkeypatch.setattr(
            FolderBackend, "read", lambda self, url: read(self, url + "x" * (url == str(record)))
        )
    else:
        record.write_text(record.read_text().replace("task", "tasc" if damage == "changed" else ""))
    campaign = srmflow.load_campaign(project.folder / "srmflow.toml")
    for _ in range(2):
        made = campaign.copy(project.folder / "copy")
        assert [(one.task, one.kind) for one in made.failures] == [("events/1", "bad-record")]
        assert made.exit_status == 1
    assert list(srmflow.open_storage(project.folder / "copy").plan().missing) == ["events/1"]


def test_an_output_that_is_dropped_during_the_copy_is_no_damage(project, tmp_path, monkeypatch):
    minimal(project, "[transfer]\nconnections = 1")
    work(project)
    campaign, upload = srmflow.load_campaign(project.folder / "srmflow.toml"), FolderBackend.upload

    def upload_and_drop(self, file, url):
        upload(self, file, url)
        if ".out" in url:
            monkeypatch.undo()
            assert campaign.drop("events", yes=True).files == 3

    monkeypatch.setattr(FolderBackend, "upload", upload_and_drop)
    assert campaign.copy(tmp_path / "copy").failures == ()
    there = srmflow.open_storage(tmp_path / "copy")
    assert (there.plan().done, there.audit().exit_status) == (3, 0)
