"""`accept`, `diff` and `redo --code`."""

import shutil

import pytest
from support.campaigns import stored_files, work
from support.versions import CAMPAIGN, mend, run, start

import srmflow

EVENTS = ("events/0", "events/1", "events/2")
EACH = """
[steps.each]
after = ["events"]
per = ["event"]
command = ["cp", "{input}", "copy"]
outputs = { copy = "copy{event}" }
"""


@pytest.fixture
def campaign(project):
    """Finished, and then edited."""
    campaign = start(project)
    run(project)
    mend(project)
    return campaign


def test_accepted_results_and_their_steps_are_not_stale_until_the_next_change(project, campaign):
    assert campaign.accept(reason="a typo").accepted == EVENTS
    assert campaign.plan().stale == srmflow.open_storage(project.folder / "store").plan().stale == ()
    assert run(project) == []
    assert campaign.accept().accepted == ()
    assert len(list(project.folder.glob("store/_srmflow/_accepted/*"))) == 1
    (version,) = campaign.diff().versions
    assert [(one.reason, one.events) for one in version.accepted] == [("a typo", 3)]
    mend(project, "0.2")
    assert campaign.plan().stale == (*EVENTS, "merge")


def test_only_the_named_tasks_and_version_are_accepted(project, campaign):
    assert campaign.accept("0", "2").accepted == ("events/0", "events/2")
    assert campaign.plan().stale == ("events/1", "merge")
    with pytest.raises(srmflow.UsageError, match="made by the code 'beef'"):
        campaign.accept(code="beef")
    (today,) = campaign.diff("merge").versions
    assert campaign.accept(code=today.code).accepted == ()
    assert campaign.accept("merge", code=campaign.diff().versions[0].code[:6]).accepted == ("events/1",)


def test_an_acceptance_travels_with_a_copy_and_goes_with_the_campaign(project, campaign):
    campaign.accept(reason="a typo")
    campaign.copy(project.folder / "copy")
    assert not campaign.audit().findings
    campaign.remove(yes=True)
    assert not list(project.folder.glob("store/_srmflow/**/*~*"))
    project.edit("srmflow.toml", '"store"', '"copy"')
    assert (campaign.plan().done, campaign.plan().stale) == (4, ())
    assert campaign.diff().versions[0].accepted[0].reason == "a typo"


def test_it_makes_no_lost_or_damaged_task_done(project, campaign):
    (project.folder / "store/ev0").unlink()
    assert campaign.accept().accepted == EVENTS[1:]
    project.write("store/ev1", "cut")
    assert campaign.plan().missing == ("events/0", "events/1", "merge")


@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: data.replace(b"typo", b"type")])
def test_a_damaged_acceptance_accepts_nothing(project, campaign, damage):
    campaign.accept(reason="a typo")
    (file,) = project.folder.glob("store/_srmflow/_accepted/*")
    file.write_bytes(damage(file.read_bytes()))
    assert campaign.plan().stale == (*EVENTS, "merge")


def test_a_version_that_was_accepted_by_mistake_is_redone_and_no_longer_accepted(project, campaign):
    campaign.accept()
    (old,) = campaign.diff().versions
    assert campaign.redo(stale=True).retired == ()
    assert srmflow.open_storage(project.folder / "store").redo(code=old.code).retired == EVENTS
    mend(project, "0.6")
    run(project)
    mend(project)
    assert campaign.plan().stale == (*EVENTS, "merge")


def test_accepted_temp_files_are_freed_and_adopted_ones_never(project):
    campaign = start(project, CAMPAIGN.replace('"ev{event}"', '{ to = "ev{event}", temp = true }'))
    project.write("store/ev0", "0 0.6\n")
    campaign.adopt(trust=True)
    run(project, "events/1")
    mend(project)
    campaign.accept()
    run(project)
    assert stored_files(project) == ["all", "ev0"]
    assert run(project) == []


def test_a_renamed_output_can_be_accepted(project, campaign):
    mend(project, "0.6")
    project.edit(
        "srmflow.toml", 'out = "ev{event}"', 'out = "ev{event}", more = { to = "m{event}", optional = true }'
    )
    assert "an output was renamed or added" in campaign.diff().versions[0].diff
    assert campaign.accept().accepted == EVENTS
    work(project)
    assert campaign.plan().stale == ()


def test_diff_is_a_unified_diff_and_says_when_the_old_text_is_gone(project, campaign):
    (version,) = campaign.diff().versions
    assert (version.tasks, version.stale, version.today) == (EVENTS, 3, False)
    assert version.diff.splitlines() == [
        f"--- {version.code}/simulate.sh",
        "+++ today/simulate.sh",
        "@@ -1,3 +1,3 @@",
        " #!/bin/sh",
        "-tau0=0.6",
        "+tau0=0.4",
        " echo $1 $tau0 > out",
    ]
    shutil.rmtree(project.folder / ".srmflow")
    assert "is not to be had" in campaign.diff().versions[0].diff


def test_diff_finds_shared_scripts_on_the_storage_and_shows_no_credential(project):
    text = CAMPAIGN.replace('ship = ["simulate.sh"', 'ship = ["simulate.sh", "token.txt", "table"')
    project.write("token.txt", "hunter1")
    project.write("table", "\0one")
    campaign = start(project, "describe = true\n" + text)
    run(project)
    mend(project)
    project.write("token.txt", "hunter2")
    project.write("table", "\0two")
    here = campaign.diff().versions[0].diff
    assert "token.txt differs" in here
    shutil.rmtree(project.folder / ".srmflow")
    for shown in (here, campaign.diff().versions[0].diff):
        assert "-tau0=0.6" in shown
        assert "table differs" in shown
        assert "hunter" not in shown


@pytest.mark.parametrize("reader", ["events", "each"])
def test_a_replaced_input_of_one_task_stops_the_merge_and_is_accepted_only_as_it_is_now(project, reader):
    text = CAMPAIGN.replace('after = ["events"]', 'after = ["each"]') + EACH
    campaign = start(
        project, text.replace(f"{reader}]\n", f'{reader}]\ninputs = {{ ic = "ic/{{event}}" }}\n')
    )
    for number in range(3):
        project.write(f"store/ic/{number}", "1")
    run(project, "events", "each")
    project.write("store/ic/1", "22")
    with pytest.raises(srmflow.UsageError, match="an input of their own was replaced"):
        run(project)
    assert campaign.accept().accepted == (f"{reader}/1",)
    assert run(project) == ["merge"]
    assert campaign.plan().stale == ()
    project.write("store/ic/1", "333")
    assert {f"{reader}/1", "merge"} <= set(campaign.plan().stale)
