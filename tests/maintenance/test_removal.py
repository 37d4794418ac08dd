"""`clean --all`"""

import contextlib
import shutil
import subprocess
import sys
import time
from unittest import mock

import pytest
from support.campaigns import minimal, stored_files, work
from support.clients import area, front  # noqa: F401
from support.finished import DAY
from testgrid import traits

import srmflow
from srmflow.campaign.load import load_campaign
from srmflow.planning.submitters import Submitter, note_submitter, submitters
from srmflow.storage.faults import Fault, StorageError
from srmflow.storage.folder import FolderBackend
from srmflow.storage.settings import Transfer
from srmflow.storage.store import connect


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


def test_jobs_of_wrap_cannot_be_asked_about_so_it_takes_force(project):
    project("wrap", "--storage=store", "--id=1", "--out=out=ev1", "--", "sh", "-c", "echo 1 > out")
    remove = ("clean", "--all", "--storage=store")
    assert "ev1" in project(*remove).stdout
    assert "--force" in project(*remove, "--yes", status=3).stderr
    assert (project.folder / "store/ev1").exists()
    project(*remove, "--yes", "--force")
    assert not list((project.folder / "store").iterdir())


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


def test_folders_that_were_emptied_earlier_go_too(project):
    step = """
    [steps.sum]
    after = ["events"]
    batch = 2
    command = ["sh", "-c", "echo > out"]
    merge = ["sh", "-c", "echo > out"]
    outputs = { out = "sums/all" }
    """
    minimal(project, step, outputs='{ out = "raw/{event}/out" }')
    (mine := project.folder / "store/mine").mkdir(parents=True)
    (project.folder / "store/_srmflow/_checkpoints/events/_0").mkdir(parents=True)
    work(project)
    project("drop", "events/0", "sum", "--yes")
    project("clean", "--all", "--yes")
    assert list(project.folder.glob("store/**/*")) == [mine]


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


def test_it_is_refused_by_any_address_while_run_works(project):
    gate = project.folder / "gate"
    wait = f"touch {gate}.reached; until [ -e {gate} ]; do sleep 0.1; done; echo > out"
    minimal(project, count=1, command=f'["sh", "-c", "{wait}"]')
    (project.folder / "alias").symlink_to("store")
    with subprocess.Popen([sys.executable, "-m", "srmflow", "run"], cwd=project.folder) as run:
        try:
            while run.poll() is None and not gate.with_suffix(".reached").exists():
                time.sleep(0.05)
            for address in ("store", "alias"):
                with pytest.raises(srmflow.UsageError, match="test is still running"):
                    srmflow.open_storage(project.folder / address).remove(yes=True, force=True)
        finally:
            gate.touch()
    assert run.returncode == 0
    srmflow.open_storage(project.folder / "alias").remove(yes=True)
    assert not list((project.folder / "store").iterdir())
    assert project.missing() == ["events/0"]


def test_a_listing_that_comes_back_empty_hides_no_submitter(front, area, project):  # noqa: F811
    site = front()
    minimal(project, storage=f'"{site.url(area.name)}"')
    campaign = load_campaign(project.folder / "srmflow.toml")
    with connect(campaign.spec.storage, Transfer()) as store:
        note_submitter(store, campaign)
        site.rules.append(traits.folder_alone("_submitters", times=1))
        assert submitters(store) == {Submitter.here(campaign)}


def test_another_login_host_with_the_same_state_folder_needs_no_force(project, monkeypatch):
    minimal(project)
    project("run", "events/0")
    monkeypatch.setattr("socket.gethostname", lambda: "other.example.org")
    srmflow.open_storage(project.folder / "store").remove(yes=True)
    assert stored_files(project) == []


@pytest.mark.parametrize("has_a_folder_at_that_path", [False, True])
def test_an_unfinished_campaign_that_is_run_from_another_host_needs_force(
    has_a_folder_at_that_path, project, monkeypatch
):
    minimal(project)
    project("run", "events/0")
    shutil.rmtree(project.folder / ".srmflow")
    if has_a_folder_at_that_path:
        (project.folder / ".srmflow/test").mkdir(parents=True)
    monkeypatch.setattr("socket.gethostname", lambda: "other.example.org")
    campaign = srmflow.open_storage(project.folder / "store")
    with pytest.raises(srmflow.SrmflowError, match="it was run from"):
        campaign.remove(yes=True)
    campaign.remove(yes=True, force=True)
    assert stored_files(project) == []


def test_adopted_files_stay_with_their_records_until_they_are_named(project):
    minimal(project)
    project.write("store/ev0.out", "old")
    campaign = srmflow.load_campaign(project.folder / "srmflow.toml")
    campaign.adopt(trust=True)
    work(project)
    assert "--adopted deletes them too" in project("clean", "--all", "--yes").stderr
    assert (stored_files(project), campaign.plan().missing) == (["ev0.out"], ("events/1", "events/2"))
    project("clean", "--all", "--adopted", "--yes")
    assert not list((project.folder / "store").iterdir())


def test_on_a_server_without_checksums_the_bytes_are_read(project, grid_env, tmp_path):
    url, folder = grid_env.url("apache", tmp_path.name), grid_env.data / tmp_path.name
    minimal(project, storage=f'"{url}"')
    work(project)
    for event in (1, 2):
        (folder / f"ev{event}.out").write_text("X\n")
    assert "events/1: checksum" in project("audit", status=1).stdout
    project("drop", "events/2", "--yes")
    project("clean", "--all", "--yes")
    assert sorted(path.name for path in folder.glob("ev*")) == ["ev1.out", "ev2.out"]


@pytest.mark.parametrize("protocol", ["file", "root"])
def test_room_can_be_made_on_a_disk_with_no_byte_left(project, grid_env, tmp_path, protocol):
    folder = grid_env.small / tmp_path.name
    minimal(project, storage=f'"{grid_env.small_url(protocol, folder)}"')
    work(project)
    campaign, filler = srmflow.load_campaign(project.folder / "srmflow.toml"), folder / "filler"

    def fill():
        with contextlib.suppress(OSError), filler.open("ab", buffering=0) as file:
            while True:
                file.write(bytes(4096))
        assert shutil.disk_usage(folder).free == 0

    try:
        fill()
        assert campaign.drop("events/0", yes=True).files == 1
        fill()
        campaign.redo("events/1")
        campaign.clean(redone=True, yes=True)
        assert ([path.name for path in folder.glob("ev*")], campaign.plan().missing) == (
            ["ev2.out"],
            ("events/1",),
        )
    finally:
        shutil.rmtree(folder)
