"""`clean --all`"""

import contextlib
from unittest import mock

import pytest
from support.campaigns import work
from support.finished import DAY

import srmflow
from srmflow.storage.faults import Fault, StorageError
from srmflow.storage.folder import FolderBackend


def test_it_shows_first_and_leaves_a_strangers_files(project, campaign, site):
    campaign(site)
    site.put("data/ev002.dat", b"in the way")
    work(project)
    project("redo", "events/0")
    work(project)
    project("drop", "events/1", "--yes")
    strangers = {"data/notes.txt": b"mine", "data/ev001.dat": b"not it!\n", "_srmflow/README": b"mine"}
    for path, data in strangers.items():
        site.put(path, data)
    before = site.files()
    shown = project("clean", "--all")
    assert "data/ev000.dat" in shown.stdout
    assert "Would delete 3 files" in shown.stdout
    assert site.files() == before
    assert len(project.json("clean", "--all", "--yes")["strangers"]) == 3
    left = site.files()
    assert {path: left.pop(path) for path in strangers} == strangers
    assert list(left.values()) == [b"in the way"]


def test_the_manifest_goes_last_so_that_another_run_finishes(done):
    done.leave("out/1.a", "upload", DAY)
    campaign, remove = srmflow.load_campaign(done.folder / "srmflow.toml"), FolderBackend.remove
    manifest = campaign.remove().manifest

    def refuse_one(self, url):
        if url.endswith("out/3.a"):
            raise StorageError(Fault.PERMISSION, "remove", url)
        remove(self, url)

    with mock.patch.object(FolderBackend, "remove", refuse_one), pytest.raises(StorageError):
        campaign.remove(yes=True)
    assert campaign.remove().manifest == manifest
    done("clean", "--all", "--yes", "--storage", "store")
    assert not list(done.store.iterdir())


def test_it_is_refused_while_a_dag_is_live(project, campaign, local, pool):
    project.env |= pool.env
    campaign(local, more='[condor]\nrequirements = "false"')
    work(project, "events/0")
    project("submit", "--no-check")
    with contextlib.ExitStack() as stack:
        stack.callback(project, "cancel")
        for where in ((), ("--storage", local.url)):
            assert "still in the queue" in project("clean", "--all", "--yes", *where, status=2).stderr
    assert "data/ev000.dat" in local.files()
