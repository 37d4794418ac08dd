"""Steps over more inputs than a worker has disk for."""

from collections import Counter

import pytest
from support.campaigns import load, minimal, plan, record, stored, work

from srmflow.manifest.history import list_history
from srmflow.manifest.markers import exclude
from srmflow.planning.access import opened
from srmflow.storage.folder import FolderBackend
from srmflow.worker.causes import Failure

SIZE = 20_000


def summing(batch, more="", name="sum"):
    batches = f'batch = {batch}\nmerge = ["./sum.sh", "{{inputs}}"]' if batch else ""
    return f"""
        [steps.{name}]
        after = ["events"]
        ship = ["sum.sh"]
        command = ["./sum.sh", "{{inputs}}"]
        outputs = {{ out = "{name}.out" }}
        {batches}
        {more}
    """


@pytest.fixture
def project(project):
    """Its step logs each task with the bytes in the scratch folder of the whole job."""
    project.write(
        "sum.sh",
        f"""
        #!/bin/sh
        echo "$SRMFLOW_TASK $(find .. -type f -exec cat {{}} + | wc -c)" >> {project.folder}/ran
        xargs cat < "$1" | awk '{{ sum += $1 }} END {{ print sum }}' > out
        """,
    )
    return project


def ran(project):
    log = project.folder / "ran"
    scratch = {task: int(size) for task, size in map(str.split, log.read_text().splitlines())}
    log.unlink()
    return scratch


def events(*numbers):
    return [f"events/{number}" for number in numbers]


@pytest.mark.slow
def test_a_thousand_inputs_need_scratch_for_forty_and_late_events_redo_only_their_batches(project):
    late = [*range(100, 110), 500, 501, 502, 998, 999]
    steps = summing(40, 'min_complete = "95%"\nbundle = 5') + summing(0, name="one_pass")
    minimal(
        project, steps, count="1000", command=f'["printf", "%{SIZE - 1}d\\\\n", "{{event}}"]\nstdout = "out"'
    )
    work(project, *events(*(number for number in range(1000) if number not in late)))

    project("run", "-j", 2, "sum")
    scratch = ran(project)
    assert len(scratch) == 25 + 1
    assert 40 * SIZE <= max(scratch.values()) < 41 * SIZE
    assert int(stored(project, "sum.out")) == sum(range(1000)) - sum(late)

    work(project, *events(*late))
    assert project.missing() == ["sum/batch1/2", "sum/batch1/12", "sum/batch1/24", "sum", "one_pass"]
    project("run")
    scratch = ran(project)
    assert set(scratch) == {"sum/batch1/2", "sum/batch1/12", "sum/batch1/24", "sum", "one_pass"}
    assert scratch["one_pass"] > 1000 * SIZE
    assert stored(project, "sum.out") == stored(project, "one_pass.out") == f"{sum(range(1000))}\n"
    assert record(project, "sum").about["used"] == events(*range(1000))


def test_merges_form_a_tree_and_a_larger_count_redoes_only_its_edge(project):
    minimal(project, summing(2), count="7")
    assert Counter(task.rpartition("/")[0] for task in work(project)) == {
        "events": 7,
        "sum/batch1": 4,
        "sum/batch2": 2,
        "": 1,
    }
    project.edit("srmflow.toml", "count = 7", "count = 9")
    edge = ["batch1/3", "batch1/4", "batch2/1", "batch2/2", "batch3/0", "batch3/1"]
    assert work(project) == [*events(7, 8), *(f"sum/{task}" for task in edge), "sum"]
    assert stored(project, "sum.out") == "36\n"


@pytest.mark.parametrize("batch", [2, 3, 4, 7, 9, 10])
def test_batches_over_several_windows_hold_each_event_once(project, batch):
    more = 'matrix = { w = ["a", "b", "c"] }\n' + summing(batch, "per = []")
    minimal(project, more, outputs='{ out = "{w}{event}" }')
    workflow = plan(project).workflow
    batches = [
        [parent for series in workflow.parents(task) for parent in series.ids()]
        for task in workflow
        if task.series.level == 1
    ]
    everything = [f"events/{window}/{number}" for window in "abc" for number in range(3)]
    assert batches == [everything[start : start + batch] for start in range(0, 9, batch)]


def test_a_batch_without_events_holds_nothing_up_but_one_with_events_does(project):
    minimal(project, summing(2, "min_complete = 3"), count="8")
    work(project, *events(0, 1), "sum/batch1/0", "sum/batch2/0")
    with pytest.raises(Failure, match="2 of its 8 parents in events are done, and it needs 3"):
        work(project, "sum")
    with pytest.raises(Failure, match="none of its parents is done"):
        work(project, "sum/batch2/1")
    with pytest.raises(Failure, match="1 of its 2 batches are missing, such as sum/batch2/1"):
        work(project, "events/7", "sum")
    work(project, "sum/batch1/3", "sum/batch2/1", "sum")
    assert (stored(project, "sum.out"), record(project, "sum").about["used"]) == ("8\n", events(0, 1, 7))
    assert "sum" not in plan(project).missing


def test_by_default_a_batch_waits_for_all_its_events_but_the_excluded(project):
    minimal(project, summing(2), count="6")
    with pytest.raises(Failure, match="1 of its 2 parents in events are done"):
        work(project, "events/0", "sum/batch1/0")
    with opened(load(project)) as (store, _):
        for task in events(1, 4, 5):
            exclude(store, list_history(store, task), "a test")
    assert work(project) == [*events(2, 3), "sum/batch1/0", "sum/batch1/1", "sum/batch2/0", "sum"]
    assert (stored(project, "sum.out"), plan(project).missing) == ("5\n", [])


def test_batches_carry_folders_and_leave_out_what_is_optional(project):
    more = """
        [steps.sum]
        after = ["events"]
        batch = 2
        stage = false
        command = ["sh", "-c", "mkdir d; xargs cat < {inputs} > d/part"]
        merge = ["sh", "-c", "mkdir d; cp {inputs} d/list; xargs cat < {inputs} > d/all"]
        outputs = { "d/" = "sum/", rare = { to = "rare", optional = true } }
    """
    minimal(project, more)
    work(project)
    assert stored(project, "sum/all").split() == ["0", "1", "2"]
    assert stored(project, "sum/list").split() == [f"srmflow-inputs/sum/batch1/{n}/d/part" for n in range(2)]


@pytest.fixture
def asked(monkeypatch):
    """Counts the questions to the storage, and the entries that its listings return."""
    tally = Counter()

    def counted(name):
        method = getattr(FolderBackend, name)

        def call(self, url):
            tally[name] += 1
            answer = method(self, url)
            tally["entries"] += len(answer.names) if name == "listdir" else 0
            return answer

        monkeypatch.setattr(FolderBackend, name, call)

    for name in ("stat", "listdir", "read"):
        counted(name)
    return tally


@pytest.mark.slow
def test_the_cost_of_a_batch_or_of_one_events_step_does_not_grow_with_the_campaign(project, asked):
    steps = summing(40) + summing(0, "min_complete = 1", "shared") + summing(0, 'per = ["event"]', "each")
    steps = steps.replace("each.out", "{event}.each").replace(
        "each]\n        after = [", 'each]\nafter = ["shared", '
    )
    two = {
        "command": '["sh", "-c", "echo 1 | tee out > log"]',
        "outputs": '{ out = "{event}.out", log = "{event}.log" }',
    }
    costs = []
    for count in (5_000, 20_000):
        minimal(project, steps, count=count, storage=f'"store{count}"', **two)
        work(project, *events(*range(40)), "shared")
        for number in range(count // 5):
            (project.folder / f"store{count}/{number}.each.other").touch()
        for task in ("sum/batch1/0", "each/7"):
            asked.clear()
            assert work(project, task) == [task]
            costs.append(dict(asked))
    assert costs[:2] == costs[2:]
    assert max(cost["entries"] for cost in costs) < 100
