"""Edits that once left a wrong result done, and changes that once made a right one stale."""

import os
import shutil

import pytest
from support.campaigns import load, minimal, plan, stored, work

from srmflow.errors import UsageError
from srmflow.maintenance.audit.audit import audit
from srmflow.planning.access import opened

PARTICLES = '["sh", "-c", "echo pion > pi.txt; echo kaon > k.txt; echo 1 > a.h5; echo 2 > a.txt"]'
SUM = """
    [steps.sum]
    after = ["events"]
    command = ["sh", "-c", "xargs cat < {inputs} > sum"]
    outputs = { sum = "sum" }
"""


def standing(project):
    made = plan(project)
    return made.missing, made.survey.stale


def findings(project):
    with opened(load(project)) as (store, workflow):
        return [(finding.task, finding.kind) for finding in audit(store, workflow, "checksum").findings]


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ('"pi.txt" = "a", "k.txt" = "b"', '"pi.txt" = "b", "k.txt" = "a"', "missing"),
        ('"pi.txt" = "a", "k.txt" = "b"', '"k.txt" = "a"', "missing"),
        ('"*.h5" = "d/"', '"*.txt" = "d/"', "missing"),
        ('"*.h5" = "d/", "*.txt" = "d/"', '"*.txt" = "d/"', "missing"),
        ('"a.h5" = "d/"', '"*.txt" = "d/"', "missing"),
        ('"a.h5" = "a", "k.txt" = "b"', '"a.h5" = "a", "k.txt" = { to = "c", optional = true }', "missing"),
        ('"pi.txt" = "a"', '"k.txt" = "a"', "stale"),
        ('"pi.txt" = "a"', '"pi.txt" = "a", "k.txt" = { to = "b", optional = true }', "stale"),
        ('"pi.txt" = "a", "k.txt" = "b"', '"k.txt" = "b", "pi.txt" = "a"', "done"),
        ('"pi.txt" = "a", "k.txt" = "b"', '"k.txt" = { to = "b", optional = true }', "done"),
        (
            '"a.h5" = "a", no = { to = "b", optional = true }',
            '"a.h5" = "a", no = { to = "c", optional = true }',
            "done",
        ),
    ],
)
@pytest.mark.slow
def test_a_record_says_which_name_went_to_which_path(project, before, after, expected):
    minimal(project, count="1", command=PARTICLES, outputs=f"{{ {before} }}")
    work(project)
    project.edit("srmflow.toml", before, after)
    assert standing(project) == (["events/0"] * (expected == "missing"), ["events/0"] * (expected == "stale"))
    assert work(project, "events/0") == ["events/0"] * (expected == "missing")


def test_wrap_runs_again_after_its_outputs_were_swapped(project):
    script = ("--", "sh", "-c", "echo pion > pi; echo kaon > k")
    project("wrap", "--storage=store", "--id=1", "--out=pi=a", "--out=k=b", *script)
    project("wrap", "--storage=store", "--id=1", "--out=pi=b", "--out=k=a", *script)
    assert (stored(project, "a"), stored(project, "b")) == ("kaon\n", "pion\n")


@pytest.mark.parametrize("runner", [work, lambda project: project("run")], ids=["worker", "planner"])
def test_a_path_that_another_task_has_written_since_is_not_the_first_ones(project, runner):
    command = '["sh", "-c", "echo {g} > a"]'
    minimal(project, 'table = "rows.csv"', count="", command=command, outputs='{ a = "m{m}.txt" }')
    for row in ("1,5", "1,7", "1,5"):
        project.write("rows.csv", f"m,g\n{row}\n")
        assert len(plan(project).missing) == 1
        runner(project)
        assert stored(project, "m1.txt") == f"{row[-1]}\n"
    assert findings(project) == [("events/1", "orphan")]


def test_an_output_may_move_from_the_events_to_a_step(project):
    minimal(project, count="1", command=PARTICLES, outputs='{ "pi.txt" = "a", "k.txt" = "sum" }')
    work(project)
    minimal(
        project,
        SUM.replace("> sum", "| wc > sum"),
        count="1",
        command=PARTICLES,
        outputs='{ "pi.txt" = "a" }',
    )
    assert work(project) == ["sum"]
    assert (standing(project), findings(project)) == (([], []), [])


def test_a_storage_belongs_to_one_campaign_until_it_is_renamed(project):
    minimal(project)
    work(project)
    minimal(project, name='"other"', command='["sh", "-c", "echo other > out"]')
    for command in (["plan", "--missing"], ["run"], ["audit"], ["urls"]):
        assert 'renamed_from = "test"' in project(*command, status=2).stderr
    project("plan")
    [job] = project.folder.glob(".srmflow/**/job.json")
    assert "belongs to the campaign 'test'" in project("wrap", "job", job, "events/0", status=22).stderr
    minimal(project, name='"other"\nrenamed_from = "test"')
    project("run")
    minimal(project, name='"other"')
    assert standing(project) == ([], [])
    minimal(project)
    with pytest.raises(UsageError, match="belongs to the campaign 'other'"):
        plan(project)


@pytest.fixture
def with_input(project):
    project.write("store/card", "121\n")
    project.write("store/tables/big", "x" * (2 << 20))
    shared = 'inputs = { card = "card", "t/" = "tables/", mirrored = ["absent", "card"] }\n'
    minimal(project, shared + SUM + shared, count="1")
    work(project)
    return project


def test_copying_touching_moving_or_deleting_an_input_changes_nothing(with_input):
    project = with_input
    shutil.copytree(project.folder / "store", project.folder / "copy", copy_function=shutil.copy)
    project.edit("srmflow.toml", '"store"', '"copy"')
    for path in ("card", "tables/big"):
        os.utime(project.folder / "copy" / path, (1, 1))
    assert standing(project) == ([], [])
    (project.folder / "copy/tables").rename(project.folder / "copy/moved")
    project.edit("srmflow.toml", '"tables/"', '"moved/"')
    assert standing(project) == ([], [])
    project.edit("srmflow.toml", '"moved/"', '"tables/"')
    assert standing(project) == ([], [])
    project.write("copy/card", "new\n")
    assert standing(project) == (["sum"], ["events/0"])


@pytest.mark.parametrize(
    ("path", "text"), [("card", "202\n"), ("tables/big", "y" * (2 << 20))], ids=["same Adler-32", "large"]
)
@pytest.mark.slow
def test_an_input_of_the_same_size_and_time_but_other_content_counts(with_input, path, text):
    before = (with_input.folder / "store" / path).stat()
    os.utime(with_input.write(f"store/{path}", text), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert standing(with_input) == (["sum"], ["events/0"])


@pytest.mark.slow
def test_a_parent_with_the_same_adler_32_is_another(project):
    minimal(project, SUM, count="1", command='["sh", "-c", "echo 121 > out"]')
    work(project)
    (project.folder / "store/ev0.out").unlink()
    project.edit("srmflow.toml", "121", "202")
    assert work(project) == ["events/0", "sum"]


@pytest.mark.parametrize("key", ['stdout = "log"', "stage = false"])
def test_what_else_a_step_can_see_counts(project, key):
    minimal(project, SUM)
    work(project)
    minimal(project, SUM + key)
    assert standing(project) == (["sum"], [])


def test_what_is_made_from_stale_is_stale_and_is_handed_out_with_a_warning(project):
    minimal(project, SUM)
    work(project)
    project.edit("srmflow.toml", "echo {event}", "echo 1{event}")
    assert [row["stale"] for row in project.json("export", "sum")["outputs"]] == [True]
    for command in ("urls", "fetch"):
        assert "stale, as the code or inputs have changed since: sum" in project(command, "sum").stderr


def test_a_credential_in_a_cell_reaches_the_job_and_not_the_manifest(project):
    project.write("rows.csv", "m,url\n1,https://me:sesame@example.org/a\n")
    minimal(project, 'table = "rows.csv"', count="", command='["sh", "-c", "echo $0 > out", "{url}"]')
    work(project)
    assert "sesame" in stored(project, "ev0.out")
    manifest = [path.read_text() for path in (project.folder / "store/_srmflow").rglob("*") if path.is_file()]
    assert "sesame" not in "".join(manifest)
    assert standing(project) == ([], [])


def test_the_audit_finds_a_listed_file_that_has_changed_and_a_repair_makes_its_reader_stale(project):
    project.write("list", "".join(f"{project.write(f'data/{n}', 'old')}\n" for n in range(3)))
    minimal(project, 'files = "list"', count="", command='["cp", "{input}", "out"]')
    work(project)
    project.write("data/1", "new")
    (project.folder / "data/2").unlink()
    assert (standing(project), findings(project)) == (([], []), [("events/1", "input")])
    project("audit", "--repair", status=1)
    assert (standing(project), findings(project)) == (([], ["events/1"]), [])
    project("redo", "--stale")
    assert (work(project), stored(project, "ev1.out"), findings(project)) == (["events/1"], "new", [])
