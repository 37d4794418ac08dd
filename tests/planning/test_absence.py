"""Absence needs evidence: an empty or short listing, or a storage that has gone, makes no task missing."""

import itertools
import random
import shutil
from collections import Counter

import pytest
from support.campaigns import bound, load, minimal, plan, work
from support.clients import area, front  # noqa: F401
from testgrid import traits

from srmflow.maintenance.redo import redo
from srmflow.planning.access import opened
from srmflow.runners.new_folder import snapshot
from srmflow.storage.backend import Listing
from srmflow.storage.clock import Clock
from srmflow.storage.faults import Fault, StorageError
from srmflow.storage.folder import FolderBackend
from srmflow.storage.retry import Patience
from srmflow.storage.store import Store
from srmflow.worker.attempt import Attempt
from srmflow.worker.job import JOB_FILE, Job, ship_folder
from srmflow.worker.job_file import JobFile
from srmflow.worker.result import AttemptResult

RECORDS = "_srmflow/events/_0"


class Server:
    """A folder behind a server, which cuts the listings of the records at the `lengths` to come."""

    def __init__(self):
        self.lengths, self.listings = iter(()), Counter()
        self.folder, self.hidden_outputs = RECORDS, ()

    def __getattr__(self, name):
        return getattr(FolderBackend(), name)

    def listdir(self, url):
        self.listings[url.rpartition("/store")[2]] += 1
        rows = sorted(zip(*FolderBackend().listdir(url), strict=True))
        rows = rows[: next(self.lengths, None)] if url.endswith(self.folder) else rows
        rows = [row for row in rows if row[0] not in self.hidden_outputs]
        return Listing(*([row[column] for row in rows] for column in range(3)))


@pytest.fixture(autouse=True)
def _no_waiting(monkeypatch):
    monkeypatch.setattr(Clock, "sleep", lambda self, seconds: None)
    monkeypatch.setattr(Patience, "exhausted", lambda self, fault, tries, elapsed: tries > 3)


@pytest.fixture
def server(project, monkeypatch):
    """Three of four events are done, and the state folder has seen nothing."""
    minimal(project, count="4")
    work(project, "events/0", "events/1", "events/2")
    shutil.rmtree(project.folder / ".srmflow")
    backend = Server()
    monkeypatch.setattr(Store, "backend", lambda self, path: backend)
    return backend


def missing(project):
    return list(plan(project).missing)


@pytest.mark.parametrize(
    "lengths", [[0], [1], [2], [0, 0], [1, 1], [2, 1], [1, 2, 0], [1, 1, 2, 2], [1, 1, 0, 1, 1]]
)
def test_a_few_short_listings_change_nothing(project, server, lengths):
    server.lengths = iter(lengths)
    assert missing(project) == ["events/3"]
    assert not list(project.folder.rglob("_probe-*"))


@pytest.mark.parametrize("length", [0, 1, 2])
def test_listings_that_are_always_cut_stop_the_plan(project, server, length):
    server.lengths = itertools.repeat(length)
    with pytest.raises(StorageError, match="cannot list"):
        plan(project)


def test_an_output_is_asked_for_by_name_if_both_listings_hide_its_task(project, server):
    server.lengths, server.hidden_outputs = iter([2]), {"ev2.out"}
    assert missing(project) == ["events/3"]


def test_two_listings_that_are_cut_apart_hide_no_task_among_many(project, monkeypatch):
    source = random.Random(21)
    minimal(project, count="60")
    done = sorted(source.sample(range(60), 25), key=str)
    work(project, *(f"events/{number}" for number in done))
    server = Server()
    monkeypatch.setattr(Store, "backend", lambda self, path: server)
    for records, outputs in itertools.permutations(range(0, 25, 6), 2):
        shutil.rmtree(project.folder / ".srmflow", ignore_errors=True)
        server.lengths = iter([records, *sorted(source.sample(range(records + 1, 30), 5))])
        server.hidden_outputs = {f"ev{number}.out" for number in done[outputs:]}
        assert len(missing(project)) == 35, (records, outputs)


def test_answers_between_failures_renew_the_patience(project, server):
    server.lengths = iter([2, *[0, 2] * 6])
    assert missing(project) == ["events/3"]


def test_answers_that_never_agree_stop_the_plan(project, server):
    server.lengths = itertools.cycle([2, 0])
    with pytest.raises(StorageError, match="keep coming back short"):
        plan(project)


def test_a_full_storage_that_lists_no_record_is_unknown(project, server):
    def write(url, data):
        raise StorageError(Fault.QUOTA, "write", url)

    server.lengths, server.write = itertools.repeat(0), write
    with pytest.raises(StorageError, match="only a write can tell"):
        plan(project)


def test_an_empty_listing_of_the_acceptances_makes_nothing_stale(project, server):
    minimal(project, count="4", command='["sh", "-c", "echo edited > out"]')
    project("accept", "--reason", "harmless")
    server.folder, server.lengths = "_accepted", iter([0])
    survey = plan(project).survey
    assert (len(survey.accepted), survey.stale) == (3, [])


def test_a_listing_of_whole_chunks_gets_a_second_look_though_no_output_shows(project, server):
    for number in range(98):
        (project.folder / "store" / RECORDS / f"00~3~retired~{number}~0").write_text("{}")
    (project.folder / "store/ev2.out").unlink()
    server.lengths = iter([100])
    assert plan(project).survey.files.lost.keys() == {"events/2"}


def test_a_healthy_storage_is_asked_once_for_its_records(project, server):
    assert missing(project) == ["events/3"]
    assert server.listings[f"/{RECORDS}"] == 1


def test_a_listing_cannot_hide_what_this_state_folder_has_retired(project, server):
    with opened(load(project)) as (store, workflow):
        redo(store, workflow, ["events/2"])
    server.lengths = iter([3])
    assert missing(project) == ["events/2", "events/3"]


def test_a_job_that_finds_outputs_and_no_record_keeps_a_result_that_is_there(project, server):
    before = (project.folder / "store/ev2.out").stat().st_ino
    server.lengths = iter([2, 2, 2])
    work(project, "events/2")
    assert (project.folder / "store/ev2.out").stat().st_ino == before


@pytest.mark.parametrize("command", ["audit", "run", "status", "plan --missing"])
def test_a_storage_that_has_gone_stops_every_command(project, command):
    minimal(project)
    work(project)
    (project.folder / "store").rename(project.folder / "unmounted")
    assert ".srmflow/test/seen to start afresh" in project(*command.split(), status=3).stderr
    assert not (project.folder / "store").exists()


def test_it_starts_afresh_on_purpose(project):
    minimal(project)
    work(project)
    shutil.rmtree(project.folder / "store")
    shutil.rmtree(project.folder / ".srmflow/test/seen")
    assert len(work(project)) == 3


def test_outputs_on_a_disk_of_their_own_can_be_gone_too(project):
    minimal(project, storage='"store"\nmanifest = "records"')
    work(project)
    (project.folder / "store").rename(project.folder / "unmounted")
    with pytest.raises(StorageError, match=r"store: .* it has gone"):
        plan(project)


@pytest.mark.parametrize("command", ["echo 1 > out", "echo 1 > out; rm -r STORE"])
def test_a_worker_makes_no_storage_anew(project, tmp_path, monkeypatch, command):
    store = project.folder / "store"
    minimal(project, command=f'["sh", "-c", "{command.replace("STORE", str(store))}"]')
    monkeypatch.chdir(tmp_path)
    (tmp_path / JOB_FILE).write_text(JobFile(bound(project)).text())
    snapshot(load(project), "events", tmp_path / ship_folder("events"))
    if "STORE" not in command:
        shutil.rmtree(store)
    result = AttemptResult("events/0")
    with load(project).spec.connect() as connected, pytest.raises(StorageError, match="it has gone"):
        Job(tmp_path / JOB_FILE).work(Attempt(connected, result))
    assert result.payload_ran == ("STORE" in command)
    assert not store.exists()


@pytest.mark.parametrize("times", [1, 1000])
def test_webdav_that_answers_with_the_folder_alone(project, front, area, times):  # noqa: F811
    minimal(project, storage=f'"{area}"')
    work(project)
    site = front(traits.folder_alone(RECORDS, times))
    minimal(project, storage=f'"{site.url(area.name)}"')
    if times == 1:
        assert project.missing() == []
    else:
        assert "cannot list" in project("run", status=3).stderr
