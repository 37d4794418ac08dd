"""Inputs on tape, through real gfal2 and the SRM endpoint, under DAGMan and under `run`."""

import pytest
from support.dags import until

from srmflow.runners.tape import recall

INPUTS = 'count = 4\ninputs = { in = "in{event}" }\n'


@pytest.fixture
def cold(campaigns, grid_env, request):
    """Event 0 has its input on disk. The tape gives up that of event 3, and delivers the others when told."""
    name = request.node.name.replace("[", "-").rstrip("]")[-40:].lstrip("_-")
    (grid_env.data / name).mkdir()
    for event in range(4):
        (grid_env.data / name / f"in{event}").write_text(f"input {event}")
    for event in (1, 2):
        grid_env.srm.to_tape(f"{name}/in{event}", seconds=10_000)
    grid_env.srm.to_tape(f"{name}/in3", polls=1, fail=True)
    campaign = campaigns.new(name, INPUTS, "cp in out", grid_env.url("srm", name), grid_env.env)
    campaign.data = grid_env.data / name
    return campaign


@pytest.mark.parametrize("command", [("submit", "--wait"), ("run",)], ids=["dag", "run"])
def test_jobs_start_as_their_inputs_come_from_tape(cold, grid, command):
    cold.future = cold.threads.submit(cold, *command, status=1)
    until(lambda: (cold.data / "ev0.txt").exists() and cold.story("events/3"))
    assert until(lambda: recall.waiting(cold.plan) == {"events/1", "events/2"})
    assert not cold.jobs(constraint='SrmflowTasks != "events/0"')
    assert grid.srm.calls()["BringOnline"] == 2  # one for all, and the failed one again
    for event in (1, 2):
        grid.srm.to_tape(cold.data / f"in{event}", polls=1)
    assert "1 task failed with cause `tape`" in cold.finished.stderr
    assert [cold.story(f"events/{event}") for event in range(4)] == [["done"]] * 3 + [["tape"]]
    assert "could not recall" in cold.attempts("events/3")[0].message
    assert (cold.data / "ev2.txt").read_text() == "input 2"
    assert recall.waiting(cold.plan) == set()


def test_the_wait_for_tape_ends_at_max_idle_and_a_mirror_on_disk_spares_it(cold):
    """`max_idle` is the sample's own, so the three days of [events] must not count."""
    own = 'inputs = { in = ["in{event}", "copy{event}"] }\n[samples.tt]\ncount = 3\nmax_idle = 1\n'
    cold.edit("srmflow.toml", INPUTS, own)
    (cold.data / "copy1").write_text("the mirror")
    cold("run", "-j2", status=1)
    assert (cold.data / "ev1.txt").read_text() == "the mirror"
    assert "in2 was still on tape after max_idle" in cold.attempts("events/tt/2")[0].message


def test_a_step_recalls_old_results_and_a_whole_folder(cold, grid):
    step = """count = 1
        [steps.sum]
        after = ["events"]
        inputs = { "tables/" = "tables/" }
        command = ["sh", "-c", "cat tables/deep/a $(cat {inputs}) > sum"]
        outputs = { sum = "sum.txt" }
    """
    cold.edit("srmflow.toml", "count = 4\n", "")
    cold.write("srmflow.toml", (cold.folder / "srmflow.toml").read_text() + step)
    (cold.data / "tables/deep").mkdir(parents=True)
    (cold.data / "tables/deep/a").write_text("a table, ")
    cold("run", "events/0")
    for name in ("ev0.txt", "tables/deep/a"):
        grid.srm.to_tape(cold.data / name)
    cold("run")
    assert (cold.data / "sum.txt").read_text() == "a table, input 0"
    assert grid.srm.calls()["BringOnline"] == 1
