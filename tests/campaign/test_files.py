"""What goes into a job's folder, and what is taken out of it."""

import os

import pytest
from support.campaigns import minimal, plan, record, stored, stored_files, work

from srmflow.storage import store
from srmflow.worker.causes import Failure

LISTING = '[steps.s]\nafter = ["events"]\ncommand = ["cp", "{inputs}", "out"]\noutputs = { out = "s" }\n'


@pytest.fixture(autouse=True)
def no_second_looks(monkeypatch):
    monkeypatch.setattr(store, "SECOND_LOOKS", ())


def one_event(project, script, outputs='{ out = "out" }', more=""):
    project.write("run.sh", f"#!/bin/sh\nset -e\n{script}\n")
    minimal(project, f'ship = ["run.sh"]\n{more}', count="1", command='["./run.sh"]', outputs=outputs)


def staged(project):
    return [line.removeprefix("srmflow-inputs/events/0/") for line in stored(project, "s").splitlines()]


def test_arguments_reach_the_payload_untouched_with_its_environment(project):
    script = 'printf "%s\\n" "$@" $SRMFLOW_TASK $SRMFLOW_EVENT $SRMFLOW_SEED $SRMFLOW_ATTEMPT; echo oh >&2'
    project.write("bin/run.sh", f"#!/bin/sh\n{script}\n")
    minimal(
        project,
        'first = 4\nship = ["bin"]\nstdout = "out"\nstderr = "logs/{event}.err"',
        count="1",
        command="""["bin/run.sh", "a  b; $(id) '*'", "{{{event:03d}}}", 1.5, ""]""",
        outputs='{ out = "out", "logs/{event}.err" = "logs/" }',
    )
    project("run")
    assert stored(project, "out").splitlines() == [
        "a  b; $(id) '*'",
        "{004}",
        "1.5",
        "",
        "events/4",
        "4",
        "1",
        "0",
    ]
    assert stored(project, "logs/4.err") == "oh\n"


def test_files_folders_and_programs_are_staged_in(project):
    for name in ("pargn/a", "pargn/deep/b c", "ic/0"):
        project.write(f"store/{name}", f"{name}\n")
    project.write("store/bin/gen", "#!/bin/sh\ncat p/a p/deep/* in/ic far > out\n").chmod(0o644)
    far = project.write("elsewhere", "far\n")
    more = f'inputs = {{ "p/" = "pargn", "in/ic" = "ic/{{event}}", gen = "bin/gen", far = "file://{far}" }}'
    minimal(project, more, count="1", command='["./gen"]')
    work(project)
    assert stored(project, "ev0.out").splitlines() == ["pargn/a", "pargn/deep/b c", "ic/0", "far"]
    assert len(record(project, "events/0").about["inputs"]) == 5
    project.write("store/pargn/new", "1")
    assert plan(project).survey.stale == ["events/0"]


@pytest.mark.parametrize(
    ("inputs", "said"),
    [
        ('{ a = "gone" }', "gone does not exist"),
        ('{ a = "pargn" }', "is a folder: end its name with /"),
        ('{ "a/" = "pargn/a" }', "is a file"),
        ('{ a = ["gone", "lost"] }', "is at none of .*gone, .*lost"),
    ],
)
def test_a_missing_input_is_named(project, inputs, said):
    project.write("store/pargn/a", "1")
    one_event(project, "echo 1 > out", more=f"inputs = {inputs}")
    with pytest.raises(Failure, match=said):
        work(project)


def test_mirrors_are_tried_in_turn(project):
    for name in ("locked", "good", "spare"):
        project.write(f"store/{name}", name)
    os.chmod(project.folder / "store/locked", 0)
    one_event(project, "cp a out", more='inputs = { a = ["gone", "locked", "good", "spare"] }')
    work(project)
    assert stored(project, "out") == "good"
    assert record(project, "events/0").about["inputs"][0]["url"].endswith("/good")


def test_a_folder_from_a_second_mirror_has_nothing_of_the_first(project):
    for name in ("one/a", "one/b", "one/z", "two/a", "two/c"):
        project.write(f"store/{name}", name)
    os.chmod(project.folder / "store/one/z", 0)
    one_event(project, "ls -A p > out; cat p/a >> out", more='inputs = { "p/" = ["one", "two"] }')
    work(project)
    assert stored(project, "out").split() == ["a", "c", "two/a"]


def test_a_mirror_on_the_grid_stands_in_for_one_that_is_down(project, grid_env):
    (grid_env.data / "mirrored").write_text("table")
    mirrors = [grid_env.url("gsiftp", "mirrored"), grid_env.url("root", "mirrored")]
    grid_env.server("gsiftp").stop()
    one_event(project, "cp a out", more=f"inputs = {{ a = {mirrors} }}")
    project("run")
    assert stored(project, "out") == "table"
    assert record(project, "events/0").about["inputs"][0]["url"] == mirrors[1]


def test_folders_and_patterns_store_the_names_that_the_payload_chose(project):
    outputs = '{ "d/" = "d", "*.root" = "p/", "*.log" = "p/", "t/**/*.txt" = "t/" }'
    script = "mkdir -p d/e t/u; echo 1 | tee d/1 'd/e/2 x.root' a.root b.log c.tmp t/3.txt t/u/4.txt"
    one_event(project, script, outputs, LISTING)
    work(project)
    assert stored_files(project) == [
        "d/1",
        "d/e/2 x.root",
        "p/a.root",
        "p/b.log",
        "s",
        "t/3.txt",
        "t/u/4.txt",
    ]
    assert staged(project) == ["d/1", "d/e/2 x.root", "a.root", "b.log", "t/3.txt", "t/u/4.txt"]
    project.edit("srmflow.toml", 'after = ["events"]', 'after = ["events"]\nuse = ["*.root"]')
    assert work(project) == ["s"]
    assert staged(project) == ["a.root"]
    (project.folder / "store/d/1").unlink()
    assert plan(project).missing == ["events/0", "s"]


def test_a_pattern_does_not_take_inputs_or_shipped_files_for_results(project):
    project.write("store/in", "1")
    one_event(project, "echo 1 > new", '{ "*" = "all/" }', 'inputs = { old = "in" }')
    work(project)
    assert stored_files(project) == ["all/new", "in"]


def test_an_event_may_rightly_write_nothing_or_an_empty_file(project):
    outputs = '{ a = { to = "a", optional = true }, b = { to = "b", allow_empty = true } }'
    one_event(project, "touch b", outputs, LISTING)
    work(project)
    assert (stored_files(project), staged(project), plan(project).missing) == (["b", "s"], ["b"], [])


def test_an_event_with_no_output_at_all_is_done(project):
    one_event(project, "true", '{ a = { to = "a", optional = true }, "d/" = { to = "d", optional = true } }')
    assert work(project) == ["events/0"]
    assert (stored_files(project), plan(project).missing) == ([], [])


@pytest.mark.parametrize(
    ("script", "outputs", "said"),
    [
        ("echo 1 > a", '{ a = "a", b = "b" }', "did not write b"),
        ("touch a", '{ a = { to = "a", optional = true } }', "left a empty"),
        ("mkdir a", '{ a = "a" }', "made a a folder"),
        ("mkdir d", '{ "d/" = "d" }', "did not write d/"),
        ("echo 1 > a.dat", '{ "*.root" = "d" }', r"did not write \*.root"),
        (
            "mkdir a b; echo 1 | tee a/x > b/x",
            '{ "a/*" = "d", "b/*" = "d" }',
            "two files would be stored as d/x",
        ),
        ("mkdir d; echo 1 > 'd/a\nb'", '{ "d/" = "d" }', "cannot keep faithfully"),
    ],
)
def test_a_wrong_set_of_outputs_stores_nothing(project, script, outputs, said):
    one_event(project, script, outputs)
    with pytest.raises(Failure, match=said):
        work(project)
    assert stored_files(project) == []


def test_validate_can_refuse_the_outputs(project):
    minimal(project, 'validate = ["grep", "-qv", "1", "out"]')
    with pytest.raises(Failure, match="the validate command exited with status 1"):
        work(project)
    assert stored_files(project) == ["ev0.out"]


def test_each_event_of_a_bundle_has_its_own_folder_and_is_committed_by_itself(project):
    script = (
        "test ! -e out && echo {event} > out && echo {event} >> LOG && test {event}$SRMFLOW_ATTEMPT != 10"
    )
    command = f'["sh", "-c", "{script.replace("LOG", str(project.folder / "log"))}"]'
    minimal(project, "bundle = 3", count="5", command=command)
    assert [node.tasks for node in plan(project).nodes] == [
        ("events/0", "events/1", "events/2"),
        ("events/3", "events/4"),
    ]
    project("run")
    assert sorted((project.folder / "log").read_text().split()) == list("011234")
    assert stored_files(project) == [f"ev{n}.out" for n in range(5)]
