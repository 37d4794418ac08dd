"""A campaign that reads the finished outputs of another."""

import shutil

import pytest
from support.campaigns import minimal, plan, record, stored, work
from support.project import Project

from srmflow.errors import SrmflowError, UsageError
from srmflow.storage.faults import StorageError

SKIM = '["sh", "-c", "xargs cat < {inputs} > out"]'


@pytest.fixture
def mc(tmp_path):
    upstream = Project(tmp_path / "mc")
    command = '["sh", "-c", "echo {event} | tee out > log"]'
    minimal(
        upstream,
        name='"mc"',
        count="12",
        command=command,
        outputs='{ out = "{event}.root", log = "{event}.log" }',
    )
    work(upstream, *(f"events/{n}" for n in range(11)))
    return upstream


@pytest.fixture
def skim(project, mc):
    minimal(project, 'files = { campaign = "../mc", name = "*.root" }\nper_job = 4', count="", command=SKIM)
    work(project)
    return project


def standing(project):
    made = plan(project)
    return made.missing, made.survey.stale


def test_new_outputs_become_new_events_in_the_order_of_their_tasks(mc, skim):
    assert [stored(skim, f"ev{n}.out").split() for n in (0, 2)] == [list("0123"), ["8", "9", "10"]]
    assert record(skim, "events/0").about["inputs"][1]["url"] == f"{mc.folder}/store/1.root"
    work(mc)
    assert skim.json("run")["done"] == 4
    assert stored(skim, "ev3.out") == "11\n"


def test_a_redone_task_makes_just_its_readers_stale_and_moves_no_event(mc, skim):
    mc("redo", "5")
    assert standing(skim) == ([], ["events/1"])
    early = skim("redo", "--stale")
    assert early.stdout == "There is no stale result to redo yet.\n"
    assert "must be made again first: events/1." in early.stderr
    skim("redo", "1")
    assert (plan(skim).missing, plan(skim).nodes) == (["events/1"], [])
    assert "out of events/5 is missing" in skim("run", status=1).stderr
    work(mc, "events/5")
    assert work(skim) == ["events/1"]
    mc("redo", "9")
    work(mc, "events/9")
    assert standing(skim) == ([], ["events/2"])


def test_what_is_stale_upstream_is_stale_here(mc, skim):
    mc.edit("srmflow.toml", "echo {event}", "echo new")
    assert len(standing(skim)[1]) == 3
    mc("redo", "--stale")
    work(mc)
    skim("redo", "--stale")
    work(skim)
    assert (standing(skim), stored(skim, "ev0.out")) == (([], []), "new\n" * 4)


def test_moving_the_campaign_or_losing_a_file_changes_nothing(mc, skim):
    shutil.copytree(mc.folder, mc.folder.with_name("moved"), copy_function=shutil.copy)
    shutil.rmtree(mc.folder)
    skim.edit("srmflow.toml", "../mc", "../moved/srmflow.toml")
    assert standing(skim) == ([], [])
    (mc.folder.with_name("moved") / "store/2.root").unlink()
    assert standing(skim) == ([], [])


def test_an_input_is_held_against_the_upstream_record(mc, skim, monkeypatch):
    monkeypatch.setattr("srmflow.storage.retry.backoff", lambda *_: 0)
    mc.write("store/2.root", "X\n")
    skim("redo", "0")
    with pytest.raises(StorageError, match="expected 2 bytes with Adler-32"):
        work(skim)


def test_an_upstream_that_cannot_be_read_is_unknown(mc, skim):
    (mc.folder / "store").chmod(0)
    skim("plan", "--missing", status=3)
    (mc.folder / "store").chmod(0o755)
    (mc.folder / "store").rename(mc.folder / "elsewhere")
    with pytest.raises(SrmflowError, match="has no records any more") as caught:
        plan(skim)
    assert caught.value.exit_status == 3


def test_an_upstream_with_nothing_finished_gives_no_events_yet(project, mc):
    mc.edit("srmflow.toml", '"store"', '"new"')
    minimal(project, 'files = { campaign = "../mc" }', count="", command=SKIM)
    ended = project("run")
    assert "0 of 0 tasks done" in ended.stdout
    assert "has no results yet" in ended.stderr
    project("status")


@pytest.mark.parametrize(
    ("files", "complaint"),
    [
        ('campaign = "../mc", name = "*.h5"', "no output matches"),
        ('campaign = "../mc", tasks = "evnts"', "the campaign has no task 'evnts'"),
        ('campaign = "../none.toml"', "there is no"),
        ('campaign = "srmflow.toml"', "would read its own outputs"),
        ('tasks = "events"', "exactly one of campaign and storage"),
    ],
)
def test_a_slip_is_named(project, mc, files, complaint):
    minimal(project, f"files = {{ {files} }}", count="", command=SKIM)
    with pytest.raises(UsageError, match=f"events.files: .*{complaint}"):
        plan(project)
