"""Finds the machines that fail what succeeds elsewhere."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from srmflow.runners.policy.breaker import is_failure
from srmflow.worker.result import AttemptResult

_NEVER_THE_MACHINE = ("memory", "interrupted", "removed", "quota", "tape", "identity", "usage")
_ALWAYS_THE_MACHINE = ("client", "python")
_FALSE_ALARMS = 0.05
"""The chance of naming some machine for a cause that strikes all alike."""
_MANY = 10
"""So many failures speak for themselves, even if none of their tasks was tried elsewhere."""


class Suspect(NamedTuple):
    """A machine that fails tasks which others finish."""

    host: str
    cause: str
    tasks: frozenset[str]
    """Those that it failed, without those that no machine could finish."""
    succeeded: int
    done_elsewhere: int

    @property
    def sentence(self) -> str:
        return (
            f"{self.host} looks like a bad machine: it failed {len(self.tasks):,} of "
            f"{len(self.tasks) + self.succeeded:,} tasks with cause `{self.cause}`, "
            f"and {self.done_elsewhere:,} of those then succeeded elsewhere."
        )


def avoidance(hosts: Iterable[str]) -> str:
    names = list(hosts)
    clauses = " && ".join(f'Machine != "{host}"' for host in names)
    return (
        f"Tell the site's admins, and add {clauses} to `requirements` under [condor], "
        f'or set exclude = "{",".join(names)}" under [slurm].'
    )


def suspects(journals: Iterable[Sequence[AttemptResult]]) -> list[Suspect]:
    """The bad machines. Each plan is judged by itself: the payload may have been corrected since."""
    newest = {(found.host, found.cause): found for journal in journals for found in _of_plan(journal)}
    return sorted(newest.values(), key=lambda suspect: -len(suspect.tasks))


def _of_plan(results: Sequence[AttemptResult]) -> Iterator[Suspect]:
    done: dict[str, set[str]] = defaultdict(set)
    failed: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for result in results:
        if result.host and result.status == "done":
            done[result.host].add(result.task)
        elif result.host and is_failure(result) and result.cause not in _NEVER_THE_MACHINE:
            failed[result.cause][result.task].add(result.host)
    finished = set().union(*done.values())
    for cause, hosts_of in failed.items():
        by_host: dict[str, set[str]] = defaultdict(set)
        for task, hosts in hosts_of.items():
            if task in finished or len(hosts) == 1:
                for host in hosts:
                    by_host[host].add(task)
        failures, machines = sum(map(len, by_host.values())), len(done.keys() | by_host.keys())
        for host, tasks in by_host.items():
            found = Suspect(
                host, cause, frozenset(tasks), len(done[host]), len(tasks & finished - done[host])
            )
            if _stands_out(found, failures - len(tasks), len(finished) - found.succeeded, machines):
                yield found


def _stands_out(one: Suspect, others_failed: int, others_done: int, machines: int) -> bool:
    """Whether a machine that fails at the others' rate would hardly ever do so badly."""
    failed = len(one.tasks)
    if others_done <= 0 or not (one.done_elsewhere or failed >= _MANY):
        return False
    if one.cause in _ALWAYS_THE_MACHINE:
        return True
    rate = (others_failed + 0.5) / (others_failed + others_done + 1)
    # An upper bound on the binomial tail, as a logarithm.
    chance = math.log(math.comb(failed + one.succeeded, failed)) + failed * math.log(rate)
    return failed > 1 and chance < math.log(_FALSE_ALARMS / machines)
