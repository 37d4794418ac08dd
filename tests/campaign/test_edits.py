"""Second thoughts about a campaign that has plans or results."""

import pytest
from support.campaigns import load, minimal, plan, stored, stored_files, work

from srmflow.manifest.history import list_history
from srmflow.manifest.markers import retire
from srmflow.planning.access import opened

BOTH = '["sh", "-c", "echo 1 | tee out > log"]'


def test_a_script_edited_after_planning_does_not_reach_the_jobs_and_is_reported(project):
    project.write("run.sh", "#!/bin/sh\necho old > out\n")
    minimal(project, 'ship = ["run.sh"]', command='["./run.sh"]', count="1")
    project("plan")
    project.edit("run.sh", "old", "new")
    [job] = project.folder.glob(".srmflow/**/job.json")
    project("wrap", "job", job, "events/0")
    assert stored(project, "ev0.out") == "old\n"
    assert project.json("plan", "--missing")["stale"] == ["events/0"]


def test_a_lower_count_hides_events_and_a_higher_one_finds_them_done(project):
    minimal(project)
    work(project)
    minimal(project, count="1")
    assert (len(plan(project).workflow), plan(project).missing) == (1, [])
    minimal(project, count="4")
    assert work(project) == ["events/3"]


@pytest.mark.parametrize(
    ("outputs", "missing"),
    [
        ('{ out = "a", log = "b", new = { to = "c", optional = true } }', []),
        ('{ out = "a" }', []),
        ('{ out = "a", log = "b", new = "c" }', ["events/0"]),
        ('{ out = "a", log = "c" }', ["events/0"]),
    ],
)
def test_an_event_is_unfinished_only_if_it_lacks_an_output(project, outputs, missing):
    minimal(project, count="1", command=BOTH, outputs='{ out = "a", log = "b" }')
    work(project)
    minimal(project, count="1", command=BOTH, outputs=outputs)
    assert plan(project).missing == missing


def test_a_folder_that_is_made_again_keeps_no_file_of_the_first_time(project):
    outputs = '{ "d/" = "d" }'
    minimal(project, count="1", command='["sh", "-c", "mkdir d; echo 1 | tee d/a > d/b"]', outputs=outputs)
    work(project)
    with opened(load(project)) as (store, _):
        retire(store, list_history(store, "events/0"), "a test")
    project.edit("srmflow.toml", "d/b", "d/c")
    work(project)
    assert [path for path in stored_files(project) if "aside" not in path] == ["d/a", "d/c"]
    assert plan(project).missing == []


def test_another_batch_size_gives_the_same_answer_under_matrix_values_that_are_numbers(project):
    join = '["sh", "-c", "xargs cat < {inputs} > o"]'
    more = f"""
        matrix = {{ n = ["05", 5, 300] }}
        [steps.s]
        after = ["events"]
        batch = 2
        command = {join}
        merge = {join}
        outputs = {{ o = "{{n}}.all" }}
    """
    minimal(project, more, count="5", outputs='{ out = "{n}/{event}" }')
    work(project)
    project.edit("srmflow.toml", "batch = 2", "batch = 3")
    assert work(project)[:3] == ["s/05/batch1/0", "s/05/batch1/1", "s/05"]
    assert [stored(project, f"{n}.all").split() for n in ("05", 5, 300)] == [list("01234")] * 3
    assert plan(project).missing == []
