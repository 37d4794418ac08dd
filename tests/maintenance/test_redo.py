import contextlib

import pytest
from support.campaigns import work

from srmflow.errors import UsageError
from srmflow.maintenance.redo import redo
from srmflow.operations import redo as operations
from srmflow.operations.base import Context

EVENTS = [f"events/{number}" for number in range(6)]


@pytest.mark.parametrize("bare", [False, True])
@pytest.mark.parametrize(
    ("patterns", "tasks"),
    [
        (["events/2"], ["events/2"]),
        (["1-2", "5", "2"], ["events/1", "events/2", "events/5"]),
        (["events/[04]"], ["events/0", "events/4"]),
        (["events"], EVENTS),
        (["sum"], ["sum"]),
    ],
)
def test_tasks_globs_and_ranges(patterns, tasks, bare, done):
    with done.opened() as (store, workflow):
        assert list(redo(store, None if bare else workflow, patterns).tasks) == tasks
        assert redo(store, workflow, patterns).tasks == ()
    assert set(done.unfinished()) == {*tasks, "sum"}


def test_it_shows_results_and_bytes_and_destroys_nothing(done):
    before = done.files()
    assert (
        done("redo", "1-2", "--dry-run").stdout
        == "Would be made again: 2 results (12 bytes): events/1, events/2.\n"
    )
    assert done.files() == before
    assert done("redo", "1-2").stdout == "To be made again: 2 results (12 bytes): events/1, events/2.\n"
    assert before.items() < done.files().items()
    assert done("redo", "1").stdout == "There is no result to redo.\n"
    assert done.commit(1)
    assert sorted(path.read_text() for path in done.store.glob("out/.1.*aside*")) == ["a1\n", "b1\n"]


def test_all_on_a_bare_storage(done):
    found = done.json("redo", "--all", "--storage", "store")
    assert found == {"retired": [*EVENTS, "sum"], "bytes": 72, "dry_run": False}
    assert done.unfinished() == [*EVENTS, "sum"]


def test_stale_retires_only_what_older_code_made(done):
    assert done("redo", "--stale").stdout == "There is no stale result to redo.\n"
    done.edit("srmflow.toml", "echo a", "echo better")
    done.edit("srmflow.toml", "count = 6", "count = 7")
    work(done, "events/6")
    assert done.json("redo", "--stale", "5-6")["retired"] == ["events/5"]
    assert done.json("redo", "--stale")["retired"] == EVENTS[:5]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "Name tasks"),
        (("--all", "1"), "--all takes no tasks"),
        (("1", "evnts"), "Did you mean events?"),
        (("--stale", "--storage", "store"), "needs the campaign file"),
    ],
)
def test_a_slip_retires_nothing(arguments, message, done):
    before = done.files()
    assert message in done("redo", *arguments, status=2).stderr
    assert done.files() == before


@pytest.mark.parametrize("answer", ["y", ""])
def test_at_a_terminal_all_asks_first(done, answer):
    asked = []
    context = Context(file=done.folder / "srmflow.toml", ask=lambda text: asked.append(text) or answer)
    with contextlib.nullcontext() if answer else pytest.raises(UsageError, match="nothing was changed"):
        operations.redo(context, (), stale=False, everything=True, dry_run=False)
    assert asked == ["Redo all 7 results (72 bytes)? That cannot be undone. [y/N]"]
    assert len(done.unfinished()) == (7 if answer else 0)
