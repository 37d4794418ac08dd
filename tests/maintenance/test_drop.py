"""Outputs that are deleted on purpose, by `drop` or because they are `temp`."""

import pytest
from support.campaigns import load, minimal, plan, stored, stored_files, work

from srmflow.errors import UsageError
from srmflow.maintenance.audit.audit import audit
from srmflow.maintenance.drop import drop
from srmflow.planning.access import opened
from srmflow.storage.faults import Fault, StorageError
from srmflow.storage.folder import FolderBackend
from srmflow.worker.causes import Failure

EVENT = '["sh", "-c", "echo {seed} > raw; date +%N > log"]'
JOIN = '["sh", "-c", "xargs cat < {inputs} > out"]'


def step(name, after, to, more=""):
    use = 'use = ["raw"]' if after == "events" else ""
    head = f'[steps.{name}]\nafter = ["{after}"]\n{use}\n'
    return f'{head}command = {JOIN}\noutputs = {{ out = "{to}" }}\n{more}\n'


EACH = step("each", "events", "nt{event}", 'per = ["event"]')
CHAIN = EACH + step("merge", "each", "all")


def write(project, steps, count=2, temp=True):
    outputs = f'{{ raw = {{ to = "raw{{event}}", temp = {str(temp).lower()} }}, log = "log{{event}}" }}'
    minimal(project, steps, count=str(count), command=EVENT, outputs=outputs)


def raw(project):
    return [path for path in stored_files(project) if "raw" in path]


def is_sound(project):
    with opened(load(project)) as (store, workflow):
        return not audit(store, workflow, "read").findings and not plan(project).nodes


def drop_now(project, *tasks, names=("raw",), **flags):
    with opened(load(project)) as (store, workflow):
        return drop(store, workflow, tasks, names, delete=True, **flags)


@pytest.mark.slow
def test_a_chain_ends_with_no_raw_file_and_makes_one_again_only_when_it_is_needed(project):
    write(project, CHAIN)
    assert project.json("run", "-j", "2")["done"] == 5
    assert (raw(project), is_sound(project)) == ([], True)
    write(project, CHAIN, count=7)
    assert [task for task in work(project) if "events" in task] == [f"events/{n}" for n in range(2, 7)]
    write(project, CHAIN.replace("xargs cat", "xargs wc -c", 1), count=7)
    ended = project("plan", "--missing")
    assert "made again, since missing tasks need their deleted outputs: events/0" in ended.stderr
    assert project.json("plan", "--missing")["remake"] == [f"events/{n}" for n in range(7)]
    project("run", "-j", "2")
    assert stored(project, "all").count("2 srmflow-inputs") == 7
    assert (raw(project), is_sound(project)) == ([], True)


@pytest.mark.slow
def test_a_file_that_comes_back_the_same_makes_nothing_else_run(project):
    write(project, CHAIN)
    work(project)
    write(project, CHAIN + step("late", "events", "late"))
    assert work(project) == ["events/0", "events/1", "late"]
    assert (stored(project, "late"), raw(project), is_sound(project)) == ("1\n2\n", [], True)


def test_a_temp_output_waits_for_both_its_readers(project):
    write(project, EACH + step("other", "events", "o{event}", 'per = ["event"]'))
    work(project, "events/0", "events/1", "each/0", "each/1", "other/1")
    assert raw(project) == ["raw0"]


def test_each_batch_drops_its_own_events(project):
    write(project, step("sum", "events", "sum", f"batch = 2\nmerge = {JOIN}"), count=3)
    work(project, "events/0", "events/1", "events/2", "sum/batch1/0")
    assert raw(project) == ["raw2"]
    work(project)
    write(project, step("sum", "events", "sum", f"batch = 2\nmerge = {JOIN}"), count=4)
    assert work(project) == ["events/2", "events/3", "sum/batch1/1", "sum"]


@pytest.mark.parametrize(
    "steps",
    [
        step("sum", "events", "sum", 'min_complete = "60%"'),
        step("cal", "events", "cal", 'min_complete = "60%"').replace('"raw"', '"log"')
        + EACH.replace('["events"]', '["events", "cal"]').replace('["raw"]', '["raw", "out"]'),
    ],
    ids=["the reader", "its other parent"],
)
def test_nothing_goes_that_a_step_on_a_part_of_the_events_will_need_again(project, steps):
    write(project, steps, count=3)
    work(project, *(task for task in plan(project).missing if not task.endswith("/2")))
    assert raw(project) == ["raw0", "raw1"]
    with pytest.raises(UsageError, match="will run again, and needs raw of events/0"):
        drop_now(project, "events")
    assert "events/0" not in work(project, *(task for node in plan(project).nodes for task in node.tasks))
    assert (raw(project), is_sound(project)) == ([], True)


def test_what_todays_code_did_not_make_is_not_dropped_by_itself(project):
    write(project, EACH)
    for path in ("raw0", "log0"):
        project.write(f"store/{path}", "old")
    project("adopt", "--trust")
    work(project)
    assert raw(project) == ["raw0"]
    assert "cannot be made again: events/0" in project("drop", "events", "--name", "raw", "-y").stderr
    assert raw(project) == ["raw0"]
    assert (drop_now(project, "events", stale=True).kept_adopted, raw(project)) == (("events/0",), ["raw0"])
    assert (drop_now(project, "events", adopted=True).irreplaceable, raw(project)) == (("events/0",), [])


def test_a_stale_result_is_dropped_only_by_name(project):
    write(project, "", temp=False)
    work(project)
    project.edit("srmflow.toml", "echo {seed}", "echo {seed}0")
    assert drop_now(project, "events", adopted=True).kept_stale == ("events/0", "events/1")
    assert raw(project) == ["raw0", "raw1"]
    assert (drop_now(project, "events", stale=True).files, raw(project)) == (2, [])


def test_a_result_whose_input_is_gone_cannot_be_made_again(project):
    inputs = 'inputs = { data = ["data{event}", "mirror{event}"] }\n'
    write(project, inputs + EACH, temp=False)
    for path in ("data0", "data1", "mirror1"):
        project.write(f"store/{path}", "x")
    work(project)
    for path in ("data0", "data1"):
        (project.folder / "store" / path).unlink()
    write(project, inputs + EACH)
    project("run")
    assert (drop_now(project, "events").kept_stale, raw(project)) == (("events/0",), ["raw0"])
    assert (drop_now(project, "events", stale=True).files, raw(project)) == (1, [])


def full_while(monkeypatch, is_full):
    """Not even an empty file can be made, as under a quota that is exceeded."""
    write = FolderBackend.write

    def refuse(self, url, data):
        if is_full():
            raise StorageError(Fault.QUOTA, "write", url)
        write(self, url, data)

    monkeypatch.setattr(FolderBackend, "write", refuse)


def test_a_storage_that_takes_no_marker_is_freed_first(project, monkeypatch):
    write(project, EACH, temp=False)
    work(project)
    full_while(monkeypatch, lambda: raw(project))
    with pytest.raises(StorageError) as still_full:
        drop_now(project, "events/0")
    assert "Run `srmflow drop` again" in still_full.value.remedy
    drop_now(project, "events")
    assert (raw(project), is_sound(project)) == ([], True)


def test_drop_says_what_it_would_free_and_keeps_the_tasks_done(project):
    write(project, CHAIN, temp=False)
    work(project, "events/0", "events/1", "each/0")
    assert "each/1 is missing, and needs raw of events/1" in project("drop", "events", "-y", status=2).stderr
    work(project)
    assert "Would delete 2 files (4 bytes)" in project("drop", "events", "--name", "raw*").stdout
    assert raw(project) == ["raw0", "raw1"]
    assert project.json("drop", "events", "--name", "raw*", "--yes")["bytes"] == 4
    assert (raw(project), is_sound(project), drop_now(project, "events").files) == ([], True, 0)
    ended = project("urls", "events")
    assert [url[-4:] for url in ended.stdout.split()] == ["log0", "log1"]
    assert "left out the deleted outputs of: events/0, events/1" in ended.stderr
    assert "no output matches" in project("drop", "events", "--name", "*.h5", status=2).stderr


def test_a_plan_reads_no_record_of_a_dropped_output(project, monkeypatch):
    minimal(
        project,
        command='["sh", "-c", "mkdir d; date | tee d/a > b"]',
        outputs='{ "d/" = "{event}/", b = "{event}.b" }',
    )
    work(project)
    assert (drop_now(project, "0-1", names=["d"]).files, drop_now(project, "1", names=["b"]).files) == (2, 1)
    read = FolderBackend.read
    monkeypatch.setattr(FolderBackend, "read", lambda self, url: "_ledger" not in url or read(self, url))
    assert (plan(project).missing, stored_files(project)) == ([], ["0.b", "2.b", "2/a"])


def test_a_drop_that_was_stopped_before_the_deletion_is_finished_by_the_next(project, monkeypatch):
    write(project, EACH, temp=False)
    work(project)
    with monkeypatch.context() as patch:
        patch.setattr(FolderBackend, "remove", lambda *_: 1 / 0)
        for task in ("events/0", "events/1"):  # together, the first failure might keep the other unmarked
            with pytest.raises(ZeroDivisionError):
                drop_now(project, task)
    assert (raw(project), is_sound(project)) == (["raw0", "raw1"], True)
    project.write("store/raw1", "X\n")
    write(project, EACH)
    project("run")
    assert raw(project) == ["raw1"]


def test_a_job_whose_input_was_dropped_meanwhile_says_so(project):
    write(project, EACH)
    work(project)
    project("redo", "each/0")
    with pytest.raises(Failure, match="it needs a deleted output of events/0"):
        work(project, "each/0")
    assert work(project) == ["events/0", "each/0"]


def test_a_temp_output_that_no_step_uses_is_refused(project):
    write(project, EACH.replace('"raw"', '"log"'))
    with pytest.raises(UsageError, match='"raw": it is `temp`, and no step uses it'):
        load(project)


def test_a_strangers_file_of_the_same_size_is_kept(project, caplog):
    write(project, "", temp=False)
    work(project)
    project.write("store/raw0", "Z\n")
    assert (drop_now(project, "events").files, raw(project)) == (1, ["raw0"])
    assert "raw0 is kept" in caplog.text


def test_a_reader_through_inputs_counts(project):
    steps = EACH + step("last", "each", "last{event}", 'per = ["event"]\ninputs = { r = "raw{event}" }')
    write(project, steps)
    with pytest.raises(UsageError, match="reads raw0 through `inputs`"):
        load(project)
    write(project, steps, temp=False)
    work(project, "events/0", "events/1", "each/0", "each/1", "last/0")
    assert drop_now(project, "events/0").files == 1
    with pytest.raises(UsageError, match="raw1 among its `inputs`"):
        drop_now(project, "events/1")


def test_temp_spares_an_event_whose_input_has_changed(project):
    project.write("store/card", "A")
    write(project, 'inputs = { card = "card" }\n' + EACH)
    work(project, "events/0", "events/1")
    project.write("store/card", "B")
    project("run")
    assert raw(project) == ["raw0", "raw1"]


@pytest.mark.slow
def test_a_step_that_turns_out_done_still_brings_back_what_it_dropped(project):
    write(project, CHAIN.replace('out = "nt{event}"', 'out = { to = "nt{event}", temp = true }'), temp=False)
    work(project)
    (project.folder / "store/raw0").unlink()
    project.edit("srmflow.toml", "count = 2", "count = 3")
    work(project)
    assert stored(project, "all") == "1\n2\n3\n"
