from pathlib import Path

import pytest
from support.finished import DAY, dying_before_renames, no_rename

import srmflow
from srmflow.maintenance.clean import find_leftovers, remove
from srmflow.maintenance.redo import redo
from srmflow.manifest.delete_guard import DeleteGuard
from srmflow.storage.folder import FolderBackend


def chosen(done, *arguments, **options):
    with done.opened() as (store, workflow):
        found = find_leftovers(DeleteGuard(store), workflow, *arguments, **options)
    return {done.store / one.path for one in found.chosen}


def test_it_only_shows_unless_told_yes(done):
    dead, aside = done.leave("out/1.a", "upload", 2 * DAY), done.leave("out/1.a", "aside", 2 * DAY)
    done.leave("out/1.b", "upload", 60)
    done.write("store/out/.hidden", "the user's")
    done.write("store/out/.1.a.srmflow-upload-mine", "the user's too")
    before = done.files()
    shown = done("clean")
    assert shown.stdout == f"{dead} (4 bytes)\nWould delete 1 file (4 bytes).\n"
    assert all(flag in shown.stderr for flag in ("--older-than", "--set-aside", "--redone", "--yes"))
    assert done.files() == before
    assert done.json("clean", "--yes") == {
        "deleted": True,
        "files": [{"url": str(dead), "kind": "upload", "size": 4}],
        "bytes": 4,
        "kept": {"young": 1, "in_use": 0, "set_aside": 1, "redone": 0, "adopted": 0, "parked": 0},
    }
    assert before.keys() - done.files().keys() == {dead}
    done("clean", "--yes", "--set-aside", "--storage", "store")
    assert before.keys() - done.files().keys() == {dead, aside}


def test_older_than(done):
    hour, week = done.leave("out/1.a", "upload", 3600), done.leave("out/1.a", "upload", 7 * DAY)
    assert (chosen(done, 8 * DAY), chosen(done), chosen(done, 0)) == (set(), {week}, {hour, week})
    week.touch()  # still being written
    assert chosen(done) == set()


@pytest.mark.parametrize(("age", "message"), [("soon", "not a length of time"), ("7", "Write 7d or 7h")])
def test_a_bad_age(age, message, done):
    assert message in done("clean", "--yes", "--older-than", age, status=2).stderr


def test_todays_upload_of_an_unfinished_task_needs_force(done):
    done.forget(2)
    upload = done.leave("out/2.a", "upload", 60)
    assert "a running job may need" in done("clean", "--yes", "--older-than", "0").stderr
    assert upload.exists()
    done("clean", "--yes", "--older-than", "0", "--force")
    assert not upload.exists()


def test_committed_uploads_stay_whatever_the_flags(done):
    done.forget(2)
    with dying_before_renames(), pytest.raises(KeyboardInterrupt):
        done.commit(2)
    assert len(list(done.store.glob("out/.2.*"))) == 2
    assert chosen(done, 0, force=True, set_aside=True) == set()


def test_an_upload_that_is_committed_while_clean_looks(done, monkeypatch):
    done.forget(2)
    real = FolderBackend.listdir

    def commit_first(backend, url):
        if Path(url).name == "out":
            monkeypatch.undo()
            with no_rename():
                done.commit(2)
        return real(backend, url)

    monkeypatch.setattr(FolderBackend, "listdir", commit_first)
    assert chosen(done, 0, force=True) == set()
    assert done.unfinished() == ["sum"]


def test_a_task_that_is_redone_while_clean_looks(done, monkeypatch):
    upload, real = done.leave("out/2.a", "upload", 60), FolderBackend.stat
    assert chosen(done, 0) == {upload}

    def redo_first(backend, url):
        if Path(url).name == "2.a":
            monkeypatch.undo()
            done("redo", "2")
        return real(backend, url)

    monkeypatch.setattr(FolderBackend, "stat", redo_first)
    assert chosen(done, 0) == set()


def test_results_under_upload_names_are_results(done):
    done.forget(2)
    with no_rename():
        done.commit(2)
    results = set(done.store.glob("out/.2.*"))
    assert chosen(done, 0, force=True, set_aside=True) == set()
    with done.opened() as site:
        redo(*site, ["2"])
    assert chosen(done, 0, force=True) == set()
    assert chosen(done, 0, set_aside=True) == results
    done.record(2).write_text("")
    assert chosen(done, 0, force=True) == set()


def test_it_looks_in_the_campaigns_folders_and_in_no_others(done):
    done.edit("srmflow.toml", 'b = "out/{event}.b"', '"b/" = "trees/{event}/"')
    ours = done.leave("trees/3/deep/file", "upload", 2 * DAY)
    done.leave("other-campaign/out/1.a", "upload", 2 * DAY)
    assert chosen(done) == {ours}


def test_retired_results_are_freed_on_request_and_the_messages_say_how(done):
    assert "srmflow clean --redone --yes" in done("redo", "--all").stderr
    assert "Kept 13 files (72 bytes) of tasks that you redid: see --redone" in done("clean", "--yes").stderr
    campaign = srmflow.load_campaign(done.folder / "srmflow.toml")
    assert "clean --redone" in campaign.drop("events", yes=True).warnings[0]
    done.commit(1)
    done.write("store/out/2.a", "X2\n")
    assert campaign.clean(redone=True, yes=True).bytes == 69
    assert sorted(path.name for path in done.store.glob("out/*")) == ["1.a", "1.b", "2.a"]


def test_a_result_that_arrives_where_a_retired_one_was_stays(done):
    with done.opened() as (store, workflow):
        redo(store, workflow, ["2"])
        found = find_leftovers(DeleteGuard(store), workflow, redone=True)
        assert [one.path for one in found.chosen] == ["out/2.a", "out/2.b"]
        done.commit(2)
        remove(found)
    assert (done.store / "out/2.a").read_text() == "new"
