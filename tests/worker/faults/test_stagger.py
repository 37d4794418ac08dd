"""A thousand workers that start together, or fail together, do not call together."""

import random
from collections import Counter

import pytest

from srmflow.storage import clock
from srmflow.storage.faults import Fault, StorageError
from srmflow.storage.retry import Patience, persist
from srmflow.worker import main, stagger


class _Clock(clock.Clock):
    def __init__(self, seed):
        self.random, self.time = random.Random(seed), 0.0

    def now(self):
        return self.time

    def sleep(self, seconds):
        self.time += seconds


def test_retries_thin_out_during_an_outage_and_do_not_surge_after_it():
    calls = Counter()

    def work(own):
        def call():
            calls[int(own.time)] += 1
            if own.time < 600:
                raise StorageError(Fault.TRANSIENT, "list", "srm://se.example.org/")

        persist(call, Patience(3600), own)

    for seed in range(1000):
        work(_Clock(seed))
    assert max(count for second, count in calls.items() if second >= 300) < 40
    assert sum(count for second, count in calls.items() if second >= 600) == 1000


def test_starts_are_spread_over_the_stagger(monkeypatch, tmp_path):
    waits, chance = [], random.Random(0)

    def sleep(_self, seconds):
        waits.append(seconds)
        raise clock.Stopped

    monkeypatch.setattr(clock.Clock, "sleep", sleep)
    monkeypatch.setattr(random, "SystemRandom", lambda: chance)
    monkeypatch.setattr(main, "raise_on_signals", lambda: None)
    for _ in range(1000):
        with pytest.raises(clock.Stopped):
            main.main([f"--storage={tmp_path}", "--id=1", "--out=a=a", "--stagger=50", "--", "true"])
    per_second = Counter(map(int, waits))
    assert sorted(per_second) == list(range(50))
    assert max(per_second.values()) < 40


@pytest.mark.parametrize(
    ("places", "ended", "longest_wait"),
    [
        (range(1000), 0, 50),
        (range(7000, 8000), 3000, 50),  # beside 4,000 that run already
        (range(1000), 5000, 50),  # evicted, and started again
        (range(600, 608), 600, 0.4),  # a small pool
    ],
)
def test_jobs_of_a_dag_wait_only_for_those_that_may_start_with_them(places, ended, longest_wait):
    waits = [stagger.turn(place, ended, rate=20, longest=50) for place in places]
    assert max(Counter(map(int, waits)).values()) <= 20
    assert max(waits) < longest_wait


@pytest.mark.parametrize(("ad", "wait"), [("TotalClaimRunTime = 31", 0), ('State = "Claimed"', 20)])
def test_a_job_that_inherits_its_slot_does_not_wait(ad, wait, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("_CONDOR_MACHINE_AD", "ad")
    (tmp_path / "ad").write_text(f"Cpus = 1\n{ad}\n")
    (tmp_path / stagger.OUTCOMES).write_text("d" * 100)
    assert stagger.seconds_to_wait(500, rate=20, longest=50) == wait
