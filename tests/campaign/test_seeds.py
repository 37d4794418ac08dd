"""Seeds are unique, in range and for ever."""

import shutil
import tempfile
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.campaigns import bound, minimal, plan, record, stored, work

from srmflow.manifest.record import BadRecord
from srmflow.storage.settings import Transfer
from srmflow.storage.store import Store, connect
from srmflow.tasks import ledger
from srmflow.tasks.samples import Sample
from srmflow.tasks.seeds import MAX_SEED
from srmflow.tasks.spec import Group, Spec
from srmflow.tasks.workflow import Workflow

MATRIX = 'seed_base = 100\n[events.matrix]\nwindow = ["b", "d"]'
WRITES_SEED = {
    "command": '["sh", "-c", "echo {seed} $SRMFLOW_SEED > out"]',
    "outputs": '{ out = "{window}/{event}" }',
}


def seeds(workflow):
    return {task.id: workflow.seed(task) for task in workflow}


def spec_of(storage, first=0, count=2, seed_base=0, **matrix):
    events = Group("events", (), (), per=tuple(matrix))
    return Spec(
        "test",
        str(storage),
        (events,),
        Transfer(connections=1),
        (Sample("", "events", matrix, first, count, seed_base),),
    )


def published(spec):
    with connect(spec.storage, spec.transfer) as store:
        return seeds(Workflow(spec, ledger.publish(store, spec)))


def assert_consistent(assignments):
    pairs = {pair for assignment in assignments for pair in assignment.items()}
    assert len(pairs) == len(dict(pairs)), "an event had two seeds"
    assert len(pairs) == len({seed for _, seed in pairs}), "two events had one seed"
    assert all(1 <= seed <= MAX_SEED for _, seed in pairs)


def test_seeds_follow_the_rule_and_survive_edits_and_a_lost_state_folder(project):
    minimal(project, MATRIX, count="2", **WRITES_SEED)
    project("run")
    shutil.rmtree(project.folder / ".srmflow")
    project.edit("srmflow.toml", '["b", "d"]', '["a", "b", "c", "d"]')
    project.edit("srmflow.toml", "count = 2", "count = 3")
    assert len(project.missing()) == 8
    project("run", "-j", 2)
    expected = {"a": [105, 106, 107], "b": [101, 102, 108], "c": [109, 110, 111], "d": [103, 104, 112]}
    for window, given_out in expected.items():
        assert [stored(project, f"{window}/{n}") for n in range(3)] == [f"{s} {s}\n" for s in given_out]
    assert record(project, "events/b/2").seed == 108


def test_planning_writes_no_seeds(project):
    minimal(project)
    assert seeds(plan(project).workflow) == {"events/0": 1, "events/1": 2, "events/2": 3}
    assert not (project.folder / "store").exists()


def test_the_last_seed_may_be_the_largest(project):
    minimal(project, "seed_base = 2147483644")
    assert max(seeds(bound(project)).values()) == 2**31 - 1
    project.edit("srmflow.toml", "count = 3", "count = 3\nfirst = 1")
    with pytest.raises(ledger.IdentityError, match="would pass 2147483647"):
        plan(project)


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("seed_base = 100", "seed_base = 200", "events.seed_base changed from 100 to 200"),
        ('window = ["b", "d"]', 'window = ["b", "d"]\nenergy = [200]', "the keys of events.matrix"),
        ("count = 3", 'files = "list"', "the source of the events"),
    ],
)
def test_an_edit_that_would_change_seeds_is_refused(project, old, new, named):
    project.write("list", "a\n")
    minimal(project, MATRIX, **WRITES_SEED)
    work(project, "events/b/0")
    project.edit("srmflow.toml", old, new)
    said = project("run", status=2).stderr
    assert named in said
    assert "new `storage` folder" in said
    assert not list(project.folder.glob(".srmflow/*/plan-*"))


def test_a_worker_binds_the_seeds_of_a_plan_that_did_not_ask_the_storage(project):
    minimal(project, MATRIX, count="1", **WRITES_SEED)
    bound(project)
    project.edit("srmflow.toml", '["b", "d"]', '["a", "b", "d"]')
    project("plan")
    [job] = project.folder.glob(".srmflow/**/job.json")
    project("wrap", "job", job, "events/a/0", "events/b/0")
    assert (stored(project, "a/0"), stored(project, "b/0")) == ("103 103\n", "101 101\n")


_VALUES = st.lists(st.sampled_from("abcd"), min_size=1, unique=True).map(tuple)
_EDITS = st.tuples(st.integers(0, 12), st.integers(1, 8), _VALUES, _VALUES)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(_EDITS, min_size=2, max_size=5), st.integers(0, MAX_SEED - 16 * 20))
def test_no_series_of_edits_moves_or_repeats_a_seed(edits, seed_base):
    with tempfile.TemporaryDirectory() as folder:
        specs = [spec_of(folder, first, count, seed_base, x=x, y=y) for first, count, x, y in edits]
        assert_consistent([published(spec) for spec in [*specs, specs[0]]])


class Turns:
    """Lets threads make their listings and writes in a given order, and then one thread after another."""

    def __init__(self, order, threads):
        self.order, self.alive = list(order), set(threads)
        self.changed = threading.Condition()

    def _next(self):
        self.order = [name for name in self.order if name in self.alive]
        return self.order[0] if self.order else min(self.alive)

    def guard(self, method):
        def guarded(*arguments):
            with self.changed:
                self.changed.wait_for(lambda: self._next() == threading.current_thread().name)
                self.order = self.order[1:]
                self.changed.notify_all()
                return method(*arguments)

        return guarded

    def leave(self):
        with self.changed:
            self.alive.remove(threading.current_thread().name)
            self.changed.notify_all()


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(1, 5)), max_size=14))
def test_racing_planners_agree_whatever_the_order_of_their_calls(bursts):
    turns, seen = Turns("".join(name * length for name, length in bursts), "abc"), []

    def planner(spec):
        try:
            seen.append(published(spec))
        finally:
            turns.leave()

    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        specs = {name: spec_of(folder, count=2 + n, x=(name, "shared")) for n, name in enumerate("abc")}
        patch.setattr(Store, "listing", turns.guard(Store.listing))
        patch.setattr(Store, "write", turns.guard(Store.write))
        threads = [threading.Thread(target=planner, args=(spec,), name=name) for name, spec in specs.items()]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        patch.undo()
        assert len(seen) == 3
        assert_consistent([*seen, *map(published, specs.values())])


def test_a_torn_entry_is_passed_over_but_a_lost_or_changed_one_stops_the_plan(project):
    minimal(project)
    before = seeds(bound(project))
    folder = project.folder / "store" / ledger.FOLDER
    [first] = folder.glob("0~*")
    (folder / "2~500~abcdef~0").write_text('{"form')
    assert seeds(plan(project).workflow) == before
    first.write_text(first.read_text().replace('"seed_base": 0', '"seed_base": 9'))
    with pytest.raises(BadRecord, match="is damaged"):
        plan(project)
    first.unlink()
    project.forget_listings()
    assert "lacks an entry" in project("plan", "--missing", status=3).stderr


def test_a_spoiled_record_says_nothing_of_a_deleted_ledger(project):
    minimal(project, MATRIX, **WRITES_SEED)
    work(project)
    shutil.rmtree(project.folder / "store/_srmflow/_ledger")
    project.forget_listings()
    record = min(project.folder.glob("store/_srmflow/events/**/*~*"))
    record.write_bytes(record.read_bytes()[:-2] + b"~\n")
    assert not plan(project).missing
    project.edit("srmflow.toml", "count = 3", "count = 4")
    with pytest.raises(BadRecord, match="_ledger lacks an entry"):
        plan(project)


def test_a_deleted_ledger_is_not_replaced_by_one_with_other_seeds(project):
    minimal(project, MATRIX, **WRITES_SEED)
    work(project)
    project.edit("srmflow.toml", "count = 3", "count = 4")
    assert len(plan(project).missing) == 2
    shutil.rmtree(project.folder / "store/_srmflow/_ledger")
    project.forget_listings()
    with pytest.raises(BadRecord, match="_ledger lacks an entry"):
        plan(project)
    project.edit("srmflow.toml", "count = 4", "count = 3")
    assert not plan(project).missing
