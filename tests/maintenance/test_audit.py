import os
import shutil

import pytest
from support.finished import dying_before_renames, no_rename

from srmflow.maintenance.audit.audit import audit
from srmflow.storage.folder import FolderBackend

WRAP = ("wrap", "--storage", "bare", "--id")


def damage(done):
    (done.store / "out/1.a").unlink()
    (done.store / "out/2.b").write_text("b")
    (done.store / "out/3.a").write_text("A3\n")


@pytest.mark.parametrize(
    ("level", "unchecked"), [("list", "content"), ("checksum", "cached"), ("read", "answer is right")]
)
def test_each_level_says_what_it_did_not_check(level, unchecked, done):
    ended = done("audit", "--level", level)
    assert ended.stdout == f"Audited 7 tasks at level {level}: no findings.\n"
    assert ended.stderr.startswith("Not checked: ")
    assert unchecked in ended.stderr


def test_what_each_level_finds(done):
    damage(done)
    before, by_size = done.files(), [("events/1", "lost"), ("events/2", "size")]
    assert done.findings("list") == by_size
    assert done.findings("checksum") == done.findings("read") == [*by_size, ("events/3", "checksum")]
    assert done.unfinished() == ["events/1", "events/2", "sum"]
    assert done.files() == before


def test_repair_retires_only_the_damaged_and_a_run_mends_them(done):
    damage(done)
    before = done.files()
    found = done.json("audit", "--repair", status=1)
    assert (found["level"], found["checked"]) == ("checksum", 7)
    assert [(one["task"], one["kind"], one["url"]) for one in found["findings"]] == [
        ("events/1", "lost", f"{done.store}/out/1.a"),
        ("events/2", "size", f"{done.store}/out/2.b"),
        ("events/3", "checksum", f"{done.store}/out/3.a"),
    ]
    assert found["retired"] == ["events/1", "events/2", "events/3"]
    assert before.items() <= done.files().items()
    assert done.findings() == []
    assert done.unfinished() == [*found["retired"], "sum"]
    done("run", "-j", "3")
    assert (done.findings("read"), done.unfinished()) == ([], [])
    assert b"A3\n" in done.files().values()
    assert "a3" in (done.store / "sum.txt").read_text()


def test_an_empty_and_a_partial_file_with_no_record(done):
    done.forget(1)
    done.forget(2)
    (done.store / "out/1.a").touch()
    (done.store / "out/2.a").write_text("a2")
    assert done.unfinished() == ["events/1", "events/2", "sum"]
    assert done.findings(repair=True) == [("events/1", "unrecorded"), ("events/2", "unrecorded")]
    assert "srmflow adopt" in done("audit", status=1).stderr
    assert done.commit(1)
    assert done.commit(2)
    assert [path.read_text() for path in sorted(done.store.glob("out/.*aside*"))] == ["", "a2"]
    assert done.findings() == []


def test_orphans_are_named_and_left_alone(done):
    done.edit("srmflow.toml", "count = 6", "count = 5")
    before = done.files()
    assert done.findings(repair=True) == [("events/5", "orphan")]
    assert done.files() == before


def test_two_tasks_with_one_seed_or_one_path(done):
    done.forget(4)
    done.forget(5)
    done.commit(4, seed=1)
    done.commit(5, ["out/5.a", "out/5.b", "out/4.b"])
    assert done.findings() == [("events/4", "duplicate"), ("events/5", "duplicate")]


def test_a_commit_that_lacks_its_renames_is_no_finding(done):
    done.forget(2)
    with dying_before_renames(), pytest.raises(KeyboardInterrupt):
        done.commit(2)
    assert "not complete: events/2" in done("audit", "--repair").stderr
    done("run", "events/2")
    assert (done.store / "out/2.a").read_text() == "new"


def test_two_renames_that_each_show_late_are_no_loss(done, monkeypatch):
    a, b, away = done.store / "out/1.a", done.store / "out/1.b", done.folder / "away"
    a.rename(away)
    with done.opened() as (store, workflow):
        monkeypatch.setattr(store.clock, "sleep", lambda seconds: (away.rename(a), b.rename(away)))
        found = audit(store, workflow, "list", repair=True)
    assert (found.findings, found.retired, found.pending) == ((), (), ("events/1",))


def test_a_commit_during_the_audit_is_not_retired(done, monkeypatch):
    (done.store / "out/1.a").write_text("short")
    real = FolderBackend.checksum

    def commit_once(backend, url):
        monkeypatch.undo()
        done.commit(1)
        return real(backend, url)

    monkeypatch.setattr(FolderBackend, "checksum", commit_once)
    done.edit("srmflow.toml", "[events]", "[transfer]\nconnections = 1\n[events]")
    assert done.findings(repair=True) == []
    assert done.unfinished() == ["sum"]


def test_results_that_keep_their_upload_names_are_audited_there(done):
    done.forget(2)
    with no_rename():
        done.commit(2)
    assert done.findings("read") == []
    next(done.store.glob("out/.2.a*")).write_text("NEW")
    assert done.findings() == [("events/2", "checksum")]


def test_a_bare_storage(project):
    for event in (1, 2):
        project(*WRAP, event, "--out", f"a=ev{event}.dat", "--", "sh", "-c", "echo x > a")
    assert project.json("audit", "--storage", "bare")["checked"] == 2
    project.write("bare/ev2.dat", "y\n")
    project.write("bare/ev3.dat", "x\n")
    project.write("bare/notes.txt", "not an output")
    found = project.json("audit", "--storage", "bare", "--repair", status=1)["findings"]
    assert [(one["task"], one["kind"]) for one in found] == [(None, "unrecorded"), ("events/2", "checksum")]
    assert project("missing", "--storage", "bare", "--ids", "1-2").stdout == "2\n"


def test_a_mistyped_storage_is_not_a_clean_one(project):
    assert "there is no manifest" in project("audit", "--storage", "nowhere", status=2).stderr


def test_a_folder_that_cannot_be_read_is_not_lost(done):
    before = done.files()
    (done.store / "out").chmod(0)
    try:
        assert "permission denied" in done("audit", "--repair", status=3).stderr
    finally:
        (done.store / "out").chmod(0o755)
    assert done.files() == before


@pytest.fixture
def on_srm(done, grid_env, tmp_path):
    home = shutil.move(done.store, grid_env.data / f"manifest-{tmp_path.name}")
    done.store.symlink_to(home)
    done.edit("srmflow.toml", '"store"', f'"{grid_env.url("srm", home.name)}"')
    return grid_env.srm


def test_a_byte_flips_behind_the_servers_cached_checksum(done, on_srm):
    done.forget(3)
    done.commit(3)
    assert done.findings("checksum") == []
    path = done.store / "out/3.a"
    status = path.stat()
    path.write_text("NEW")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert done.findings("checksum") == []
    assert done.findings("read") == [("events/3", "checksum")]


def test_sound_records_are_not_read_over_srm_and_all_damage_is_still_found(done, on_srm):
    assert "Nor the seeds of 7 records" in done("audit").stderr
    damage(done)
    done.record(4).write_text(done.record(4).read_text().replace('"seed": 5', '"seed": 9'))
    on_srm.reset()
    assert [kind for _, kind in done.findings()] == ["lost", "size", "checksum", "bad-record"]


def test_a_short_listing_of_outputs_loses_nothing(done, on_srm):
    on_srm.configure(list_cap=8, over_cap="truncate")
    with done.opened() as (store, _):
        assert len(store.sizes("out")) < 12
    assert (done.findings(repair=True), done.unfinished()) == ([], [])


def test_a_short_listing_of_the_manifest_is_unknown(done, on_srm):
    for number in range(1000):
        (done.record(0).parent / f"0-other-{number}").touch()
    on_srm.configure(list_cap=1000, over_cap="truncate")
    for command in (("plan", "--missing"), ("audit", "--repair")):
        assert "cuts listings short at 1,000 entries" in done(*command, status=3).stderr
    on_srm.configure(over_cap="page")
    assert done.unfinished() == []
