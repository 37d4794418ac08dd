"""Over 6,000 schedules of the real code keep promises 1 to 4, and do not once a part of it is taken out."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from simulation import listings
from simulation.cases import SMALL
from simulation.mutants import without
from simulation.schedules import CHAIN_EVERY, Failed, simulator

pytestmark = pytest.mark.slow

SAMPLED = 3000
ENUMERATED = 2400
FAULTS = {"refused", "lost reply", "late effect", "late visibility", "torn", "cut", "flipped", "outage"}


def test_every_schedule_of_the_small_cases():
    with simulator() as runner:
        for name, small in SMALL.items():
            runner.enumerate(name, small.depth)
    assert runner.tally["schedules"] >= ENUMERATED
    assert set(+runner.tally) >= {*FAULTS, "kills"}


def test_sampled_schedules():
    with simulator() as runner:
        for seed in range(SAMPLED):
            runner.sample(seed)
    assert min(runner.tally[fault] for fault in (*FAULTS, "kills", "unparked")) > 40
    absences = (*listings.FAULTS, "short listing of outputs", "storage gone")
    assert min(runner.tally[fault] for fault in absences) > 40


def first_failure(part, promise=1, seeds=tuple(seed for seed in range(2000) if seed % CHAIN_EVERY)):
    with without(part), simulator() as runner:
        runner.promises = (promise,)
        with pytest.raises(Failed) as failure:
            list(map(runner.sample, seeds))
    return failure.value


@pytest.mark.parametrize("part", ["fence", "clear", "count", "etags", "parking-key"])
def test_done_turns_false_without(part):
    assert "promise 1 is broken" in str(first_failure(part))


@pytest.mark.parametrize(
    ("part", "harm"), [("marker-first", "left events/0 damaged"), ("second-reader", "two/0 still needs")]
)
def test_a_drop_does_harm_without(part, harm):
    assert harm in str(first_failure(part, 3, range(0, 4000, CHAIN_EVERY)))


@pytest.mark.parametrize("part", ["second-look", "by-name", "ledger-check"])
def test_a_plan_calls_a_done_task_missing_without(part):
    with without(part), simulator() as runner, pytest.raises(Failed, match="promise 2 is broken"):
        runner.enumerate("listings/neighbour", 2)


def test_a_small_case_fails_with_a_seed_that_replays():
    with without("count"), simulator() as runner:
        with pytest.raises(Failed) as found:
            runner.enumerate("pair/replaces", 2)
        with pytest.raises(Failed) as again:
            runner.replay(found.value.seed)
    assert re.fullmatch(r"pair/replaces:\d+=\d(,\d+=\d)?", found.value.seed)
    assert str(again.value) == str(found.value)


def test_a_seed_replays_call_for_call_in_another_process():
    seed = first_failure("fence").seed
    scripts = Path(__file__).parents[2] / "scripts"
    first, second = (
        subprocess.run(
            [sys.executable, "-m", "simulation", "--replay", seed, "--without", "fence"],
            env={**os.environ, "PYTHONPATH": str(scripts), "PYTHONHASHSEED": salt},
            capture_output=True,
            text=True,
        )
        for salt in "12"
    )
    assert first.returncode == 1
    assert f"scripts/simulate --replay {seed} --without fence" in first.stderr
    assert "rename out/" in first.stdout
    assert (first.stdout, first.stderr) == (second.stdout, second.stderr)
