"""`copy`: whatever interrupts it, the copy has no false done, and the next run completes it."""

import json
import os
import random
import re
import shutil
import subprocess
import sys
import zlib
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path
from unittest import mock

import pytest
from simulation.old_formats import encode_in
from support.campaigns import load, minimal, work
from support.finished import no_rename
from support.project import Project
from support.sites import Site

import srmflow
from srmflow.manifest.done import Expectation, State, location, verdict_of
from srmflow.manifest.history import list_all, read_record
from srmflow.manifest.record import File, Record
from srmflow.planning.access import bind_seeds, opened
from srmflow.storage.folder import FolderBackend
from srmflow.storage.settings import Transfer
from srmflow.storage.store import connect
from srmflow.tasks.format_1 import OldBasis

CHANGE = re.compile(r"\b(write|upload|rename) (?!.*probe)")
CAMPAIGN = """
name = "test"
storage = "{storage}"

[transfer]
connections = {connections}

[events]
count = {count}
inputs = {{ card = "cards/card", "tune/" = "tune/" }}
command = ["sh", "-c", "head -c {size} /dev/urandom > a; head -c 9 /dev/urandom > b"]
outputs = {{ a = "out/{{event}}.a", b = "out/{{event}}.b" }}

[steps.sum]
after = ["events"]
batch = 2
command = ["sh", "-c", "xargs cat < {{inputs}} > sum"]
merge = ["sh", "-c", "xargs cat < {{inputs}} > sum"]
outputs = {{ sum = "sum.bin" }}
"""


def produce(project, site, count=3, size=9, connections=1):
    """Each execution has other bytes of the same size, so only checksums tell them apart."""
    project.write(
        "srmflow.toml", CAMPAIGN.format(storage=site.url, count=count, size=size, connections=connections)
    )
    site.put("cards/card", b"card")
    site.put("tune/deep/tune", b"tune")
    work(project)
    return srmflow.load_campaign(project.folder / "srmflow.toml")


def truly_done(folder):
    """The tasks that the done rule passes. Their bytes must be those of their records."""
    done = {}
    with connect(str(folder), Transfer(connections=1)) as store:
        for history in list_all(store):
            if (verdict := verdict_of(store, history, Expectation())).state is State.DONE:
                for file in history.kept(verdict.name, read_record(store, history, verdict.name)):
                    path = folder / location(store, file, in_place=bool(history.in_place))
                    assert f"{zlib.adler32(path.read_bytes()):08x}" == file.adler32, (
                        f"{history.task} is falsely done"
                    )
                done[history.task] = verdict.name
    return done


def pointed_at(project, storage):
    text = (project.folder / "srmflow.toml").read_text()
    project.write("there.toml", text.replace(f'"{load(project).spec.storage}"', f'"{storage}"'))
    return srmflow.load_campaign(project.folder / "there.toml")


def assert_whole(campaign):
    plan = campaign.plan()
    assert (plan.missing, plan.stale, campaign.audit("read").findings) == ((), (), ())


def killed_after(changes):
    """A write that is hit leaves half of its bytes, and nothing after it has any effect."""
    calls, stack = count(), ExitStack()

    def dying(name):
        real = getattr(FolderBackend, name)

        def call(self, *arguments):
            if (number := next(calls)) < changes:
                return real(self, *arguments)
            if number == changes and name in ("write", "upload"):
                data = arguments[1] if name == "write" else arguments[0].read_bytes()
                with suppress(OSError):
                    Path(arguments[name == "upload"]).write_bytes(data[: len(data) // 2])
            raise KeyboardInterrupt

        return call

    for name in ("write", "upload", "rename", "remove"):
        stack.enter_context(mock.patch.object(FolderBackend, name, dying(name)))
    return stack


@pytest.mark.parametrize("renames", [True, False], ids=["renames", "no rename"])
def test_a_kill_at_each_change_leaves_no_false_done(project, local, tmp_path, monkeypatch, renames):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)  # it would take most of the time
    campaign, base, copy = produce(project, local, count=2), tmp_path / "base", tmp_path / "copy"
    base.mkdir()
    for _ in ("the first copy", "the one that brings it up to date"):
        wanted = truly_done(local.folder)
        for changes in count():
            shutil.rmtree(copy, ignore_errors=True)
            shutil.copytree(base, copy)
            with ExitStack() if renames else no_rename():
                with suppress(KeyboardInterrupt), killed_after(changes):
                    campaign.copy(copy)
                    break
                truly_done(copy)
                assert campaign.copy(copy).failures == ()
            assert truly_done(copy) == wanted
        assert changes > 10
        assert_whole(pointed_at(project, copy))
        shutil.copytree(copy, base, dirs_exist_ok=True)
        project("redo", "events/1")  # the steps then run again, and their old records stay live
        work(project)


def test_a_second_run_copies_what_changed(project, local, tmp_path):
    campaign, copy = produce(project, local), Site(str(tmp_path / "copy"), tmp_path / "copy")
    copy.put("out/0.a", b"a stranger's")
    assert campaign.copy(copy.url).set_aside == ("out/0.a",)
    assert b"a stranger's" in copy.files().values()
    before = copy.files()
    again = campaign.copy(copy.url)
    assert (again.files, again.changed, copy.files()) == (0, 0, before)

    project("redo", "events/0")
    project("exclude", "events/2", "--reason", "it diverges")
    again = campaign.copy(copy.url)
    there = pointed_at(project, copy.url)
    assert (again.files, again.changed, there.plan()) == (0, 2, campaign.plan())
    assert project("exclude", "--list", "-c", "there.toml").stdout == "events/2: it diverges\n"

    work(project)
    copy.put("out/1.a", b"bit rot!!")
    assert there.audit(repair=True).retired == ("events/1",)
    campaign.copy(copy.url)
    assert_whole(there)

    project("redo", "events/1", "-c", "there.toml")
    with pytest.raises(srmflow.UsageError, match="was used since"):
        campaign.copy(copy.url)
    with pytest.raises(srmflow.UsageError, match="own manifest"):
        campaign.copy(local.url)


def test_what_was_dropped_stays_dropped_but_a_copy_keeps_what_it_has(project, local, tmp_path):
    campaign = produce(project, local)
    project("drop", "events/0", "--name", "a", "--yes")
    campaign.copy(tmp_path / "copy")
    project("drop", "events/1", "--yes")
    assert campaign.copy(tmp_path / "copy").spared == ("events/1",)
    there = pointed_at(project, tmp_path / "copy")
    assert_whole(there)
    assert [one.path for one in there.outputs("0-1")] == ["out/0.b", "out/1.a", "out/1.b"]


def test_a_copy_keeps_what_was_dropped_also_of_a_task_that_was_excluded_meanwhile(project, tmp_path):
    campaign = srmflow.load_campaign(minimal(project))
    work(project)
    campaign.copy(tmp_path / "copy")
    campaign.drop("events/0", yes=True)
    campaign.exclude("events/0", reason="it looks odd")
    assert [campaign.copy(tmp_path / "copy").changed for _ in range(2)] == [1, 0]
    there = srmflow.open_storage(tmp_path / "copy")
    assert there.plan().excluded == ("events/0",)
    campaign.exclude("events/0", undo=True)
    assert campaign.copy(tmp_path / "copy").spared == ("events/0",)
    assert [one.path for one in there.outputs("events/0")] == ["ev0.out"]


def test_a_copy_gives_up_a_dropped_file_whose_path_another_task_has_since(project, tmp_path):
    step = (
        '[steps.NAME]\nafter = ["events"]\ncommand = ["sh", "-c", "echo NAME > o"]\noutputs = { o = "sum" }'
    )
    campaign = srmflow.load_campaign(minimal(project, step.replace("NAME", "old")))
    work(project)
    campaign.copy(tmp_path / "copy")
    campaign.drop("old", yes=True)
    minimal(project, step.replace("NAME", "new"))
    work(project)
    minimal(project, step.replace("NAME", "old"))
    assert campaign.copy(tmp_path / "copy").spared == ()
    assert (tmp_path / "copy/sum").read_text() == "new\n"
    assert not list(srmflow.open_storage(tmp_path / "copy").outputs("old"))


def test_damage_at_the_source_is_reported_and_the_rest_is_copied(project, local, tmp_path):
    produce(project, local)
    (local.folder / "out/0.a").unlink()
    local.put("out/1.b", b"bit rot!!")
    failures = project.json("copy", "--to", tmp_path / "copy", status=1)["failures"]
    assert sorted((one["task"], one["kind"]) for one in failures) == [
        ("events/0", "lost"),
        ("events/1", "checksum"),
    ]
    assert not {"events/0", "events/1"} & truly_done(tmp_path / "copy").keys()
    assert [one.task for one in srmflow.open_storage(tmp_path / "copy").outputs()] == [
        "events/2",
        "events/2",
        "sum",
    ]


def test_the_manifest_may_lie_elsewhere_on_either_side(project, local, tmp_path):
    files, records, last = (tmp_path / name for name in ("files", "records", "last"))
    produce(project, local).copy(files, manifest=records)
    assert not (files / "_srmflow").exists()
    assert_whole(srmflow.open_storage(files, manifest=records))
    project("copy", "--storage", files, "--manifest", records, "--to", last)
    assert_whole(pointed_at(project, last))


def test_a_format_1_campaign_is_copied_whole_and_goes_on_with_the_same_seeds(tmp_path):
    stored = Project(shutil.copytree(Path(__file__).parents[1] / "stored/format-1", tmp_path / "stored"))
    srmflow.load_campaign(stored.folder / "srmflow.toml").copy(stored.folder / "copy")
    stored.edit("srmflow.toml", '"store"', '"copy"')
    assert_whole(srmflow.open_storage(stored.folder / "copy"))
    assert (stored.folder / "copy/5-10/ev1.txt").exists()  # it lay under its upload name
    stored.edit("srmflow.toml", "count = 4", "count = 5")
    work(stored)
    seeds = (stored.folder / "copy/tables/seeds.txt").read_text().split()[1::2]
    assert seeds[-5:] == ["1009", "1004", "1005", "1008", "1010"]


def test_format_1_knew_an_input_by_its_time_and_the_copy_is_not_stale(project, campaign, local, tmp_path):

    campaign(local, count=1, events='inputs = { card = "card", "tune/" = "tune/" }')
    for path in ("card", "tune/x", "data/ev000.dat"):
        local.put(path, b"x")
        os.utime(local.folder / path, (1e9, 1e9))
    with opened(load(project)) as (store, workflow):
        task = bind_seeds(store, workflow).task("events/0")
        files = (File("out.dat", "data/ev000.dat", 1, "00790079"),)
        basis = OldBasis(store, workflow).of(task, [])
        name, data = encode_in(1, Record(task.id, files, task.group.code_1, basis, 1), "0", "nonce")
        local.put(f"_srmflow/events/_0/{name}", data)
    pointed_at(project, local.url).copy(tmp_path / "copy")
    pointed_at(project, tmp_path / "copy").copy(tmp_path / "again")
    assert_whole(pointed_at(project, tmp_path / "again"))
    (tmp_path / "again/card").write_text("y")
    assert pointed_at(project, tmp_path / "again").plan().stale == ("events/0",)


def test_srm_to_davs_killed_at_20_moments(project, grid_env, tmp_path):
    """The kill follows a random number of storage calls after the first change."""
    source, copy = (grid_env.data / f"{tmp_path.name}-{name}" for name in ("source", "copy"))
    produce(project, Site(str(source), source), count=14, size=100_000, connections=3)
    project.edit("srmflow.toml", str(source), grid_env.url("srm", source.name))
    command = [sys.executable, "-m", "srmflow", "copy", "-v", "--to", grid_env.url("davs", copy.name)]
    chance, seen = random.Random(15), set()
    for _ in range(20):
        with subprocess.Popen(command, cwd=project.folder, stderr=subprocess.PIPE, text=True) as process:
            assert any(CHANGE.search(line) for line in process.stderr), "it ended before its kill"
            for _ in range(chance.randrange(12)):
                process.stderr.readline()
            process.kill()
        seen.add(len(truly_done(copy)))
    assert len(seen) > 1
    project(*command[3:])
    assert truly_done(copy) == truly_done(source)
    assert_whole(pointed_at(project, grid_env.url("davs", copy.name)))


@pytest.mark.parametrize("protocol", ["root", "davs"])
def test_between_two_xrootd_servers_the_bytes_do_not_pass_through_the_client(
    project, grid_env, tmp_path, protocol
):
    source, copy = (grid_env.data / f"{tmp_path.name}-{name}" for name in ("source", "copy"))
    produce(project, Site(str(source), source), count=2, size=100_000, connections=8)
    project.edit("srmflow.toml", str(source), grid_env.third_party_url(protocol, source.name))
    ended = project("copy", "-v", "--json", "--to", grid_env.third_party_url(protocol, copy.name, side=1))
    made = json.loads(ended.stdout)
    assert made["third_party"] == made["files"] == 8
    carried = re.findall(r"\b(?:download|upload|read) '(\S+)'", ended.stderr)
    assert carried
    assert [url for url in carried if "/_srmflow/" not in url or "/_partial/" in url] == []
    assert truly_done(copy) == truly_done(source)


def test_a_file_on_tape_holds_its_task_back_and_is_recalled(project, grid_env, srm, tmp_path):
    produce(project, Site(str(srm.folder), srm.folder), count=1)
    campaign = pointed_at(project, srm.url)
    grid_env.srm.to_tape(srm.folder / "out/0.b", polls=0)
    (failure,) = campaign.copy(tmp_path / "copy").failures
    assert (failure.task, failure.kind) == ("events/0", "tape")
    assert not list((tmp_path / "copy").glob("_srmflow/events/*/*"))
    assert campaign.copy(tmp_path / "copy").files == 1  # the upload of out/0.a serves again
    assert_whole(pointed_at(project, tmp_path / "copy"))


def test_files_that_adler_32_takes_for_the_same_are_told_apart(project):
    minimal(project, 'inputs = { card = "card" }', count=1, command='["cp", "card", "out"]')
    for number in ("121", "202"):
        project.write("store/card", number)
        project("redo", "--stale")
        work(project)
        project("copy", "--to", "copy")
        project("fetch", "--set-aside")
    for path in ("copy/card", "copy/ev0.out", "fetched/ev0.out"):
        assert (project.folder / path).read_text() == "202"
    project.write("store/ev0.out", "121")
    assert "CRC-32" in project("audit", "--level", "read", status=1).stdout


@pytest.mark.parametrize(("to", "message"), [("alias", "another address"), ("store/copy", "lies inside")])
def test_the_storage_is_no_copy_of_itself(to, message, project):
    minimal(project)
    work(project)
    (project.folder / "alias").symlink_to("store")
    before = sorted(project.folder.glob("store/**/*"))
    assert message in project("copy", "--to", to, status=2).stderr
    assert sorted(project.folder.glob("store/**/*")) == before
