import random
from dataclasses import replace

from support.troubles import failed, succeeded

from srmflow.monitoring.failures import group_failures
from srmflow.monitoring.machines import suspects


def journal(seed, rates, tasks=400):
    """Each task is tried up to four times, on machines that fail at these rates."""
    chance, results = random.Random(seed), []
    for number in range(tasks):
        for _ in range(4):
            host = chance.choice(list(rates))
            fails = chance.random() < rates[host]
            results.append((failed if fails else succeeded)(number, host))
            if not fails:
                break
    return results


def test_a_machine_that_fails_far_more_than_the_others_is_always_named():
    rates = {"a": 0.05, "b": 0.05, "c": 0.05, "bad": 0.6}
    assert all("bad" in {one.host for one in suspects([journal(seed, rates)])} for seed in range(50))


def test_failures_that_strike_all_machines_alike_seldom_name_one():
    rates = dict.fromkeys("abcdefgh", 0.1)
    assert sum(bool(suspects([journal(seed, rates)])) for seed in range(100)) <= 5


def test_a_task_that_fails_everywhere_counts_against_no_machine():
    results = [succeeded(n, "a") for n in range(20, 60)] + [failed(n, h) for n in range(20) for h in "ab"]
    assert suspects([results]) == []


def test_a_payload_that_was_corrected_between_two_plans_counts_against_no_machine():
    assert suspects([[failed(n, "a") for n in range(20)], [succeeded(n, "b") for n in range(20)]]) == []


def test_a_full_disk_is_the_machines_fault_unless_the_job_outgrew_its_request():
    results = [failed(0, cause="disk"), replace(failed(1, cause="disk"), phase="scheduler")]
    assert [group.blame for group in group_failures(results)] == ["machine", "payload"]


def test_the_users_bug_keeps_its_blame_beside_a_bad_machine_with_the_same_exit_status():
    results = [failed(n, "bad", exit_code=1) for n in range(12)]
    results += [succeeded(n, "abc"[n % 3]) for n in range(1, 40)] + [failed(0, "a", exit_code=1)]
    bug, machine = group_failures(results, (), suspects([results]))
    assert (bug.blame, bug.tasks) == ("payload", ["events/0"])
    assert (machine.blame, machine.tasks, machine.hosts) == ("machine", [], {"bad": 11})
