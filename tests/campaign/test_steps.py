"""What a step sees, when it may run, and when it must run again."""

import pytest
from support.campaigns import load, minimal, plan, record, stored, work

from srmflow.maintenance.accept import accept
from srmflow.manifest.history import list_history
from srmflow.manifest.markers import exclude, retire
from srmflow.planning.access import opened
from srmflow.worker.causes import Failure

TWO_OUTPUTS = {
    "command": '["sh", "-c", "echo {x}{y}{event} > out; echo log > log"]',
    "outputs": '{ out = "{x}/{y}/{event}.out", log = "{x}/{y}/{event}.log" }',
    "count": "2",
}
MATRIX = '[events.matrix]\nx = ["b", "a"]\ny = ["p", "q"]\n'
LIST, JOIN = '["cp", "{inputs}", "out"]', '["sh", "-c", "xargs cat < {inputs} > out"]'


def step(name, after, to, more="", command=JOIN):
    return f'[steps.{name}]\nafter = {after}\ncommand = {command}\noutputs = {{ out = "{to}" }}\n{more}\n'


def mark(project, action, *tasks):
    with opened(load(project)) as (store, _):
        for task in tasks:
            action(store, list_history(store, task), "a test")


def test_a_step_sees_all_outputs_of_its_own_combination_in_task_order(project):
    minimal(project, MATRIX + step("s", ["events"], "{x}{y}", command=LIST), **TWO_OUTPUTS)
    work(project)
    names = [f"srmflow-inputs/events/a/q/{n}/{name}" for n in range(2) for name in ("out", "log")]
    assert stored(project, "aq").split() == names


def test_use_and_per_choose_what_is_staged(project):
    steps = step("by_y", ["events"], "{y}.sum", 'use = ["out"]\nper = ["y"]') + step(
        "all", ["by_y"], "all", "per = []"
    )
    minimal(project, MATRIX + steps, **TWO_OUTPUTS)
    assert work(project)[-3:] == ["by_y/p", "by_y/q", "all"]
    assert stored(project, "all").split() == ["bp0", "bp1", "ap0", "ap1", "bq0", "bq1", "aq0", "aq1"]
    assert [item["name"][-4:] for item in record(project, "by_y/p").about["inputs"]] == ["/out"] * 4


def test_a_step_for_each_event_sees_its_event_and_the_shared_parent(project):
    steps = step("all", ["events"], "all") + step(
        "each", ["events", "all"], "{event}.each", 'per = ["event"]'
    )
    minimal(project, steps)
    work(project)
    assert stored(project, "2.each").split() == ["2", "0", "1", "2"]
    assert plan(project).missing == []
    mark(project, retire, "events/0")
    project.edit("srmflow.toml", "echo {event}", "echo new")
    accept(load(project), ())
    assert work(project) == ["events/0", "all", "each/0", "each/1", "each/2"]
    assert plan(project).missing == []


def test_without_staging_a_step_gets_addresses(project):
    command = '["sh", "-c", "test ! -e srmflow-inputs && cp {inputs} out"]'
    minimal(project, step("s", ["events"], "s", "stage = false", command))
    work(project)
    assert stored(project, "s").split() == [f"{project.folder}/store/ev{n}.out" for n in range(3)]


def test_input_stands_for_exactly_one_file(project):
    minimal(project, step("s", ["events"], "s", command='["cp", "{input}", "out"]'))
    with pytest.raises(Failure, match=r"there are 3: use \{inputs\}"):
        work(project)


def test_min_complete_runs_on_what_there_is_and_again_when_more_arrives(project):
    project.write("broken", "3 7\n")
    command = f'["sh", "-c", "! grep -qw {{event}} {project.folder}/broken && echo {{event}} > out"]'
    more = "retries = 0\nbundle = 5\n" + step("s", ["events"], "s", 'min_complete = "85%"')
    minimal(project, more, count="10", command=command)
    said = project("run", status=1).stderr
    assert "8 of its 10 parents in events are done, and it needs 9" in said
    project.write("broken", "7\n")
    assert project.json("run", status=1)["missing"] == ["events/7"]
    assert record(project, "s").about["used"] == [f"events/{n}" for n in range(10) if n != 7]
    project.write("broken", "\n")
    project("run", "events/7")
    assert project.missing() == ["s"]
    project("run")
    assert stored(project, "s").split() == list("0123456789")


def test_min_complete_holds_for_each_parent_by_itself(project):
    steps = step("table", ["events"], "t") + step("s", ["events", "table"], "s", "min_complete = 2")
    minimal(project, steps)
    with pytest.raises(Failure, match="0 of its 1 parents in table"):
        work(project, "events/0", "events/1", "events/2", "s")


def test_excluded_events_count_for_nothing_and_take_their_own_steps_along(project):
    minimal(project, step("each", ["events"], "{event}.each", 'per = ["event"]') + step("s", ["each"], "s"))
    mark(project, exclude, "events/1")
    assert work(project) == ["events/0", "events/2", "each/0", "each/2", "s"]
    assert stored(project, "s").split() == ["0", "2"]
    assert plan(project).survey.excluded == {"events/1", "each/1"}
    mark(project, exclude, "events/0")
    assert work(project) == ["s"]
    assert stored(project, "s").split() == ["2"]


@pytest.fixture
def chain(project):
    """Events with a script and an input, a step with its own, and a last step."""
    for name in ("event.sh", "step.sh"):
        project.write(name, '#!/bin/sh\n{ cat table; echo "$@"; ls -R; } > out\n')
    for name in ("eos", "cuts"):
        project.write(f"store/{name}", "1\n")
    more = 'ship = ["event.sh"]\ninputs = { table = "eos" }\n'
    more += step("s", ["events"], "s", 'ship = ["step.sh"]\ninputs = { table = "cuts" }', '["step.sh"]')
    minimal(project, more + step("last", ["s"], "last"), count="2", command='["./event.sh"]')
    assert len(work(project)) == 4
    return project


@pytest.mark.parametrize(("file", "old", "new"), [("event.sh", "cat", "tac"), ("store/eos", "1", "22")])
def test_events_of_older_code_or_inputs_stay_done_and_are_called_stale(chain, file, old, new):
    chain.edit(file, old, new)
    assert work(chain) == []
    ended = chain("plan", "--missing")
    assert "4 of 4 tasks done" in ended.stdout
    assert "redo --stale" in ended.stderr
    assert plan(chain).survey.stale == ["events/0", "events/1", "s", "last"]
    assert chain.json("redo", "--stale")["retired"] == ["events/0", "events/1"]


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("step.sh", "cat", "wc"),
        ("store/cuts", "1", "22"),
        ("srmflow.toml", '= ["step.sh"]\noutputs', '= ["step.sh", "-v"]\noutputs'),
    ],
)
def test_a_step_and_its_children_are_redone_by_themselves(chain, file, old, new):
    chain.edit(file, old, new)
    assert work(chain) == ["s", "last"]
    assert (plan(chain).missing, plan(chain).survey.stale) == ([], [])


@pytest.mark.parametrize(
    ("file", "old", "new"), [("step.sh", "cat", "tac"), ("srmflow.toml", 'out = "s"', 'out = "moved"')]
)
def test_a_step_that_comes_out_the_same_spares_its_children(chain, file, old, new):
    chain.edit(file, old, new)
    assert plan(chain).missing == ["s", "last"]
    assert work(chain) == ["s"]
    assert (plan(chain).missing, plan(chain).survey.stale) == ([], [])


def test_limits_and_submit_commands_redo_nothing(chain):
    chain.edit(
        "srmflow.toml", "count = 2", 'count = 2\nretries = 9\nbundle = 2\ncondor = { request_memory = "9GB" }'
    )
    assert (plan(chain).missing, plan(chain).survey.stale) == ([], [])
    assert work(chain, "events/0", "s", "last") == []


def test_a_step_finds_an_output_that_was_renamed_in_the_job_folder(project):
    minimal(project)
    work(project)
    minimal(project, step("s", ["events"], "s", 'use = ["new"]', LIST), outputs='{ new = "ev{event}.out" }')
    assert work(project) == ["s"]
    assert stored(project, "s").split() == [f"srmflow-inputs/events/{n}/new" for n in range(3)]
