"""No two campaigns, steps or samples share seeds unasked, and a stored campaign keeps its own."""

import shutil
from pathlib import Path

import pytest
from support.campaigns import bound, load, minimal, plan, record, stored, work
from support.project import Project

from srmflow.errors import UsageError
from srmflow.planning.planner import plan_all
from srmflow.tasks.seeds import MAX_SEED, USUAL_LIMIT, default_base, step_seed

SMEAR = """
[steps.NAME]
after = ["events"]
per = ["event"]
command = ["sh", "-c", "echo {seed} $SRMFLOW_SEED {event_seed} > out"]
outputs = { out = "NAME/{event}" }
"""
TWINS = """
[samples.a]
count = 2
seed_base = 1000
[samples.b]
count = 2
seed_base = 1000
"""


def seeds(project, group="events"):
    workflow = plan(project).workflow
    return [workflow.seed(task) for task in workflow if task.group.name == group]


def old(tmp_path, folder):
    return Project(shutil.copytree(Path(__file__).parents[1] / "stored" / folder, tmp_path / folder))


def test_two_campaigns_that_differ_in_name_have_other_seeds(project):
    minimal(project, seed_base="", name='"one"')
    one = seeds(project)
    minimal(project, seed_base="", name='"two"')
    assert one == [default_base("one") + n for n in (1, 2, 3)]
    assert set(one).isdisjoint(seeds(project))


def test_default_seeds_lie_above_those_of_adopted_events_and_below_pythias_limit():
    bases = [default_base(f"campaign-{n}") for n in range(2000)]
    assert 10_000_000 < min(bases) < max(bases) < USUAL_LIMIT - 10_000_000
    assert len(set(bases)) > 1990


def test_the_base_is_recorded_so_a_new_name_keeps_the_seeds_and_the_next_ones(project):
    minimal(project, seed_base="")
    bound(project)
    minimal(project, seed_base="", name='"other"\nrenamed_from = "test"', count="4")
    assert seeds(project) == [default_base("test") + n for n in (1, 2, 3, 4)]
    minimal(project, seed_base="0")
    with pytest.raises(UsageError, match=f"seed_base changed from {default_base('test')} to 0"):
        plan(project)


def test_a_copy_and_a_rebuilt_campaign_keep_them_under_another_name(project, tmp_path):
    minimal(project, seed_base="", name='"test"\ndescribe = true')
    project("run", "events/0")
    project("copy", "--to", tmp_path / "copy")
    rebuilt = Project(tmp_path / "rebuilt")
    rebuilt.folder.mkdir()
    rebuilt("init", "--from", tmp_path / "copy", "--storage", tmp_path / "mine")
    rebuilt.edit("srmflow.toml", 'name = "test"', 'name = "mine"\nrenamed_from = "test"')
    assert seeds(rebuilt) == seeds(project)


def test_a_step_for_each_event_has_a_seed_of_its_own(project):
    minimal(project, SMEAR.replace("NAME", "smear") + SMEAR.replace("NAME", "digitise"))
    events, smear, digitise = (seeds(project, group) for group in ("events", "smear", "digitise"))
    assert len({*events, *smear, *digitise}) == 9
    work(project, "events/1", "smear/1")
    assert stored(project, "smear/1") == f"{smear[1]} {smear[1]} 2\n"
    assert record(project, "smear/1").seed == smear[1]


@pytest.mark.parametrize("seed", [1, USUAL_LIMIT, USUAL_LIMIT + 1, MAX_SEED])
def test_a_steps_seed_stays_in_its_events_range(seed):
    for step in "abcdefgh":
        assert 1 <= (own := step_seed(seed, step)) <= MAX_SEED
        assert (own <= USUAL_LIMIT, own == seed) == (seed <= USUAL_LIMIT, False)


def test_an_old_ledger_keeps_its_rules_for_new_events_samples_and_steps(tmp_path):
    project = old(tmp_path, "format-2")
    project.edit("srmflow.toml", "count = 3", "count = 4")
    project.edit(
        "srmflow.toml", "[steps.gridpack]", "[samples.new]\ncount = 1\nvalues.xsec = 2\n[steps.gridpack]"
    )
    bound(project)
    assert seeds(project) == seeds(project, "skim") == [1, 2, 5, 6, 3, 4, 7]


def test_two_samples_with_one_seed_base_are_refused_unless_they_are_stored(project, monkeypatch):
    minimal(project, TWINS, count="", outputs='{ out = "{sample}/{event}" }')
    for attempt in (plan, lambda project: plan_all(load(project))):
        with pytest.raises(UsageError, match=r"samples\.b has 1000 too") as refused:
            attempt(project)
        assert 'seeds_of = "b"' in refused.value.remedy
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr("srmflow.tasks.seeds.refuse_shared_base", lambda *_: None)
        bound(project)
    assert seeds(project) == [1001, 1002, 1003, 1004]
