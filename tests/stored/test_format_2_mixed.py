"""A campaign in format 2, where good code, a bug and its fix each made two events, and a step merged all."""

import shutil
from pathlib import Path

import pytest
from support.campaigns import bound, stored, work
from support.project import Project

import srmflow


@pytest.fixture
def mixed(tmp_path):
    return Project(shutil.copytree(Path(__file__).parent / "format-2-mixed", tmp_path / "mixed"))


def test_the_bug_is_redone_and_the_good_events_are_kept(mixed):
    good, bug, fix = mixed.json("diff")["versions"]
    assert [one["tasks"] for one in (good, bug, fix)] == [
        [f"events/{n}", f"events/{n + 1}"] for n in (0, 2, 4)
    ]
    assert "\n-factor=10\n+factor=10 # never negative\n" in good["diff"]
    assert "\n-factor=-10\n" in bug["diff"]
    assert (fix["diff"], fix["today"]) == ("", True)

    assert mixed.json("redo", "--code", bug["code"])["retired"] == ["events/2", "events/3"]
    assert "2 results were made by another version of event.sh" in mixed("run", status=2).stderr
    assert mixed.json("accept", "--reason", "only a comment")["accepted"] == ["events/0", "events/1"]
    assert mixed.json("run")["stale"] == []
    assert stored(mixed, "all.txt").split() == ["10", "20", "30", "40", "50", "60"]


def test_the_mixture_is_reported_and_its_step_can_be_fetched(mixed):
    campaign = srmflow.load_campaign(mixed.folder / "srmflow.toml")
    assert campaign.run().stale == ("events/0", "events/1", "events/2", "events/3", "merge")
    assert "made from a mixture of versions of the events: merge." in campaign.plan().warnings
    fetched = campaign.fetch("merge", to=mixed.folder / "here")
    assert "stale" in " ".join(fetched.warnings)
    assert (mixed.folder / "here/all.txt").read_text() == stored(mixed, "all.txt")
    campaign.redo("merge")
    with pytest.raises(srmflow.UsageError, match="merge would join them"):
        campaign.run()


def test_its_old_versions_are_known_after_its_scripts_have_left_the_storage(mixed):
    campaign = srmflow.load_campaign(mixed.folder / "srmflow.toml")
    before = campaign.diff().versions
    assert campaign.undescribe(yes=True).deleted
    assert campaign.diff().versions == before
    shutil.rmtree(mixed.folder / ".srmflow")
    assert "is not to be had" in campaign.diff().versions[0].diff


@pytest.mark.parametrize("name", ["format-1", "format-2"])
def test_an_edit_of_an_older_campaign_can_be_accepted(name, tmp_path):
    old = Project(shutil.copytree(Path(__file__).parent / name, tmp_path / name))
    campaign = srmflow.load_campaign(old.folder / "srmflow.toml")
    bound(old)
    before = campaign.plan()
    with (old.folder / "event.sh").open("a") as script:
        script.write("# a remark\n")
    assert len(campaign.plan().stale) > len(before.stale)
    campaign.accept()
    after = campaign.plan()
    assert (after.stale, after.done, after.missing) == ((), before.done, before.missing)
    work(old)
    assert campaign.plan().stale == ()
