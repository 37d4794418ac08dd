"""No run adds results of one version to those of another, or starts a step on several."""

import os
import pty
import subprocess
import sys

import pytest
from support.campaigns import load, stored, stored_files, work
from support.project import Project
from support.versions import CAMPAIGN, mend, run, start

import srmflow
from srmflow.campaign.versions.kept import keep_todays
from srmflow.operations.base import Context
from srmflow.operations.run import begin
from srmflow.planning.mixtures import MixtureError
from srmflow.worker.causes import Failure

GRIDPACK = """
[steps.pack]
after = []
command = ["sh", "-c", "echo first > pack"]
outputs = { pack = "pack" }
"""
SAMPLES = """
name = "test"
storage = "store"

[events]
outputs = { out = "{sample}/{event}" }

[samples.a]
count = 1
ship = ["simulate.sh"]
command = ["./simulate.sh", "a"]

[samples.b]
count = 1
ship = ["simulate.sh"]
command = ["./simulate.sh", "b"]
"""
READER = """
name = "reader"
storage = "store"

[events]
files = { campaign = "../srmflow.toml", tasks = "events" }
command = ["cp", "{input}", "out"]
outputs = { out = "ev{event}" }

[steps.merge]
after = ["events"]
command = ["sh", "-c", "xargs cat < {inputs} > all"]
outputs = { all = "all" }
"""


def test_after_a_pilot_and_an_edit_nothing_starts_and_the_change_is_shown(project):
    campaign = start(project)
    project("run", "--pilot", "1")
    mend(project)
    assert project("run", status=2).stderr.splitlines()[-4:] == [
        "srmflow: events: 1 result was made by another version of simulate.sh, and 2 are still to run.",
        "  -  tau0=0.6",
        "  +  tau0=0.4",
        "If the change does not affect them, run `srmflow accept`. If it does, run `srmflow redo --stale`.",
    ]
    for attempt in (campaign.run, campaign.submit, campaign.plan().write_dag):
        with pytest.raises(srmflow.UsageError, match="another version of simulate"):
            attempt()
    assert "tau0=0.4" in " ".join(campaign.plan().warnings)
    for arguments in (["plan"], ["plan", "--missing"]):
        assert project.json(*arguments)["dag"] is None
    assert stored_files(project) == ["ev0"]
    campaign.redo(stale=True)
    run(project)
    assert stored(project, "all") == "0 0.4\n1 0.4\n2 0.4\n"


@pytest.mark.parametrize(("answer", "first"), [("a", "0 0.6"), ("R", "0 0.4"), ("", None)])
def test_at_a_terminal_one_key_settles_it(project, answer, first):
    start(project)
    run(project, pilot=1)
    mend(project)
    told = []
    context = Context(file=project.folder / "srmflow.toml", tell=told.append, ask=lambda _: answer)

    def go():
        return begin(context, lambda *_: None, (), pilot=None, set_aside=False)

    if first is None:
        with pytest.raises(srmflow.UsageError, match="nothing was started"):
            go()
    else:
        assert not go().state.stale
        work(project)
        assert stored(project, "all") == f"{first}\n1 0.4\n2 0.4\n"
    assert "+  tau0=0.4" in told[0]


def test_an_edit_while_the_question_stands_is_checked_too(project):
    start(project)
    run(project, pilot=1)
    mend(project)
    file, checked = project.folder / "srmflow.toml", []

    def edit_and_accept(question):
        file.write_text(file.read_text() + '\n[submit]\nscheduler = "slurm"\n')
        return "a"

    context = Context(file=file, ask=edit_and_accept)
    begin(
        context,
        lambda campaign, *_: checked.append(campaign.submit.scheduler),
        (),
        pilot=None,
        set_aside=False,
    )
    assert checked == ["slurm"]


def test_the_command_asks_on_a_real_terminal(project):
    start(project)
    run(project, pilot=1)
    mend(project)
    ours, theirs = pty.openpty()
    os.write(ours, b"a\n")
    command = [sys.executable, "-m", "srmflow", "run", "-j", "2"]
    subprocess.run(command, cwd=project.folder, stdin=theirs, stdout=theirs, stderr=theirs, check=True)
    assert b"make them again [r]" in os.read(ours, 65536)
    os.close(ours)
    os.close(theirs)
    assert stored(project, "all") == "0 0.6\n1 0.4\n2 0.4\n"


def test_a_step_may_run_on_events_that_are_all_of_one_older_version(project):
    campaign = start(project)
    run(project, "events")
    mend(project)
    assert run(project) == ["merge"]
    assert "merge" in campaign.plan().stale
    campaign.redo("events/1")
    with pytest.raises(MixtureError, match="2 results were made"):
        run(project)


def test_a_step_is_not_started_on_two_older_versions(project):
    start(project)
    run(project, "events/0")
    mend(project)
    keep_todays(load(project))
    work(project, "events/1", "events/2")
    mend(project, "0.2")
    with pytest.raises(MixtureError, match=r"(?s)merge would join.*-  tau0=0.6.*-  tau0=0.4"):
        run(project)


@pytest.mark.parametrize(
    ("file", "old", "new", "shown"),
    [
        ("store/card", "121", "202", "the input card has changed"),
        ("srmflow.toml", "E = 200", "E = 5020", r"variable E, (?s:.*)\+  variable E: 5020"),
        ("srmflow.toml", '"hunter1"', '"hunter2"', r"\+  variable DB_PASS: \[redacted\]"),
        ("srmflow.toml", '"{event}"]', '"{event}", "-x"]', r"\+  command: ./simulate.sh '{event}' -x"),
    ],
)
def test_versions_differ_by_inputs_and_settings_too(project, file, old, new, shown):
    more = 'inputs = { card = "card" }\nenvironment.vars = { E = 200, DB_PASS = "hunter1" }\nship ='
    campaign = start(project, CAMPAIGN.replace("ship =", more))
    project.write("store/card", "121")
    run(project, pilot=1)
    project.edit(file, old, new)
    with pytest.raises(MixtureError, match=shown) as refusal:
        run(project)
    assert "hunter" not in refusal.value.message
    campaign.accept()
    assert run(project) == ["events/1", "events/2", "merge"]
    assert campaign.plan().stale == ()


@pytest.mark.parametrize("way", ["accept", "redo", "run the step, accept", "the same bytes"])
def test_a_step_before_the_events_is_a_part_of_their_version(project, way):
    campaign = start(project, CAMPAIGN.replace("ship =", 'after = ["pack"]\nship =') + GRIDPACK)
    run(project, pilot=1)
    project.edit("srmflow.toml", "echo first", "echo  first" if way == "the same bytes" else "echo second")
    with pytest.raises(MixtureError, match="the step pack, which they read, is to run again"):
        run(project)
    if way in ("run the step, accept", "the same bytes"):
        assert run(project, "pack") == ["pack"]
    if way == "redo":
        assert campaign.redo(stale=True).retired == ("events/0",)
    elif way != "the same bytes":
        assert campaign.accept().accepted == ("events/0",)
    assert ("events/0" in run(project)) == (way == "redo")
    assert (campaign.plan().stale, campaign.plan().missing) == ((), ())
    project.edit("srmflow.toml", "> pack", "third > pack")
    run(project, "pack")
    assert "events/0" in campaign.plan().stale


def test_a_new_window_is_not_made_by_other_code_than_the_old_ones(project):
    text = CAMPAIGN.replace("ev{event}", "{w}/{event}").replace('"all" }', '"{w}/all" }')
    start(project, text.replace("count = 3", 'count = 1\nmatrix = { w = ["x", "y"] }'))
    run(project, "events/x")
    mend(project)
    with pytest.raises(MixtureError, match="events/x: 1 result"):
        run(project)


def test_a_sample_is_held_up_only_by_changes_that_it_shares(project):
    start(project, SAMPLES)
    run(project, "events/a")
    mend(project)
    with pytest.raises(MixtureError, match="events/a: 1 result"):
        run(project, "events/b")
    mend(project, "0.6")
    project.edit("srmflow.toml", '"a"]', '"A"]')
    assert run(project, "events/b") == ["events/b/0"]


def test_adopted_events_have_the_code_of_the_day_of_their_adoption(project):
    campaign = start(project)
    project.write("store/ev0", "0 0.6\n")
    assert campaign.adopt(trust=True).adopted == ["events/0"]
    assert campaign.plan().stale == ()
    mend(project)
    with pytest.raises(MixtureError, match=r"-  tau0=0\.6"):
        run(project)
    assert campaign.redo(stale=True).retired == ("events/0",)
    run(project)
    assert stored(project, "all") == "0 0.4\n1 0.4\n2 0.4\n"


def test_events_adopted_before_their_parent_has_run_do_not_turn_stale_by_it(project):
    campaign = start(project, CAMPAIGN.replace("ship =", 'after = ["pack"]\nship =') + GRIDPACK)
    project.write("store/ev0", "0 0.6\n")
    campaign.adopt(trust=True)
    assert run(project) == ["pack", "events/1", "events/2", "merge"]
    assert campaign.plan().stale == ()


def test_a_mixture_in_the_campaign_that_is_read_stops_its_reader_until_it_is_accepted_there(project):
    upstream = start(project)
    run(project, "events/0")
    mend(project)
    work(project, "events/1", "events/2")
    reader = Project(project.folder / "reader")
    reader.write("srmflow.toml", READER)
    for value in ("0.4", "0.2"):  # stale beside current, and then two stale versions
        mend(project, value)
        with pytest.raises(MixtureError, match="the campaign that they read"):
            run(reader)
    upstream.accept()
    run(reader)
    assert stored(reader, "all") == "0 0.6\n1 0.4\n2 0.4\n"
    assert srmflow.load_campaign(reader.folder / "srmflow.toml").plan().stale == ()


def test_a_step_that_was_planned_before_an_input_changed_does_not_join_both_versions(project):
    campaign = start(project, CAMPAIGN.replace("ship =", 'inputs = { card = "card" }\nship ='))
    project.write("store/card", "121")
    work(project, "events/0")
    project.write("store/card", "202")
    with pytest.raises(Failure, match="several versions"):
        work(project)
    assert stored_files(project) == ["card", "ev0", "ev1", "ev2"]
    campaign.accept()
    assert work(project) == ["merge"]
