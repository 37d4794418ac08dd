"""`fallback`: a result that the storage will not take is parked, and a later attempt stores it."""

import contextlib
from unittest import mock

import pytest
from support.campaigns import load, minimal, record, stored, stored_files, work

import srmflow
from srmflow.storage.faults import Fault, StorageError
from srmflow.storage.folder import FolderBackend
from srmflow.worker.causes import Failure

SCRIPT = "mkdir -p d/empty; cp card d/card; date +%N > out; chmod +x out; echo '{{\\\"n\\\": 3}}' > m.json"


@pytest.fixture
def campaign(project):
    minimal(
        project,
        'inputs = { card = "card{event}" }\nmetrics = "m.json"',
        storage='"store"\nfallback = "spare"',
        count=1,
        command=f'["sh", "-c", "{SCRIPT}"]',
        outputs='{ out = "ev{event}.out", "d/" = "d{event}/" }',
    )
    project.write("store/card0", "0.0121")
    return srmflow.load_campaign(project.folder / "srmflow.toml")


@contextlib.contextmanager
def full(*storages, refusals=1000):
    upload, left = FolderBackend.upload, iter(range(refusals))

    def refuse(self, local, url):
        if any(f"/{name}/" in url for name in storages) and next(left, None) is not None:
            raise StorageError(Fault.QUOTA, "write", url)
        upload(self, local, url)

    with mock.patch.object(FolderBackend, "upload", refuse):
        yield


def park(project):
    with full("store"), pytest.raises(Failure, match="the result is parked at") as failure:
        work(project)
    assert failure.value.cause == "quota"


def spare(project):
    return {path: path.read_bytes() for path in project.folder.glob("spare/**/*") if path.is_file()}


def test_a_later_attempt_stores_it_whole_and_removes_it(project, campaign):
    park(project)
    parked, status = spare(project), campaign.status()
    assert (status.parked, status.done, "Parked on the fallback: 1 result" in str(status)) == (1, 0, True)
    with full("store"), pytest.raises(StorageError):
        work(project)
    assert (spare(project), work(project)) == (parked, [])
    assert stored(project, "ev0.out").encode() in parked.values()
    made = record(project, "events/0")
    assert (made.metrics, made.folders, made.files[-1].mode & 0o100) == ({"n": 3}, ("d/empty",), 0o100)
    assert (spare(project), campaign.status().parked, campaign.audit("read").exit_status) == ({}, 0, 0)
    assert campaign.plan().stale == ()


def damage(project):
    (path,) = (path for path, data in spare(project).items() if data == b"0.0121")
    path.write_text("0.0122")


@pytest.mark.parametrize(
    "change",
    [
        lambda project: project.edit("srmflow.toml", "+%N", "+%s"),
        lambda project: project.write("store/card0", "0.0202"),  # with the same Adler-32
        lambda project: project.edit("srmflow.toml", "ev{event}.out", "new{event}.out"),
        lambda project: project("redo", "events/0"),
        damage,
    ],
    ids=["code", "input", "path", "redo", "damage"],
)
def test_the_payload_runs_again_after_a_change_of(project, campaign, change):
    park(project)
    change(project)
    assert (work(project), spare(project)) == (["events/0"], {})


def test_what_a_killed_attempt_left_parked_is_not_used_after_a_redo_and_is_cleaned(project, campaign):
    park(project)
    assert campaign.clean(yes=True, older_than="0", force=True).kept["parked"] == 3
    with mock.patch("srmflow.worker.parking.Parking.forget"):
        work(project)
        project("redo", "events/0", "--storage", "store")
        assert work(project) == ["events/0"]
    assert [file.kind for file in campaign.clean(yes=True, older_than="0").files] == ["parked"] * 3
    assert spare(project) == {}


def test_removing_the_campaign_removes_its_parked_results_and_no_others(project, campaign):
    park(project)
    other = project.write("spare/_srmflow/_parked/other/files/events/_0/0~1~00000001~0", "x")
    campaign.remove(yes=True)
    assert (list(spare(project)), stored_files(project)) == ([other], ["card0"])


def test_a_fallback_that_fails_does_no_harm(project, campaign):
    project.write("spare", "a file, where a folder should be")
    warnings = [one.check for one in campaign.check(no_scheduler=True).checks if one.status != "ok"]
    assert (warnings, campaign.status().parked) == (["fallback"], None)
    with full("store", refusals=1):
        assert work(project) == ["events/0"]


def test_a_fallback_in_the_storage_is_refused(project):
    minimal(project, storage='"store"\nfallback = "store/spare"')
    with pytest.raises(srmflow.UsageError, match="fallback: it lies in `storage`"):
        load(project)
