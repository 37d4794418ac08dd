"""Failed attempts, grouped so that one group has one explanation."""

from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass

from srmflow.monitoring.machines import Suspect, avoidance
from srmflow.runners.policy.breaker import is_failure
from srmflow.tasks.series import group_of, natural
from srmflow.worker.causes import CAUSES
from srmflow.worker.result import AttemptResult

BLAME = {
    "payload": "the fault lies with your program",
    "campaign": "the fault lies with the campaign",
    "storage": "a storage fault, not your program",
    "credential": "a credential fault, not your program",
    "machine": "a fault of the machine or its setup, not your program",
    "scheduler": "the job did not get to run to its end",
}
_HOSTS_TO_AVOID = 3


@dataclass(frozen=True)
class Failures:
    """Attempts of one step that failed alike."""

    example: AttemptResult
    """The newest, of a task in `tasks` if there is one."""
    blame: str
    remedy: str
    hosts: dict[str, int]
    """Attempts by host, most first. The host is empty if the job reached none."""
    tasks: list[str]
    """Unfinished, with this as their last failure."""
    healed: list[str]
    """Finished by a later attempt."""
    times: list[float]
    """When each attempt ended."""


def group_failures(
    results: Sequence[AttemptResult], done: Container[str] = (), bad_machines: Sequence[Suspect] = ()
) -> list[Failures]:
    """Group the failures among `results`, which are oldest first. Those that hold up most come first."""
    latest = {result.task: result for result in results}
    excused = {(bad.host, bad.cause, task) for bad in bad_machines for task in bad.tasks}
    alike: dict[tuple[bool, object], list[AttemptResult]] = defaultdict(list)
    for result in filter(is_failure, results):
        kind = (group_of(result.task), result.cause, result.phase, result.exit_code, result.signal)
        alike[(result.host, result.cause, result.task) in excused, kind].append(result)
    groups = [_group(failed, latest, done, by_machine) for (by_machine, _), failed in alike.items()]
    return sorted(groups, key=lambda group: (-len(group.tasks), -len(group.times)))


def _group(
    failed: list[AttemptResult], latest: dict[str, AttemptResult], done: Container[str], by_machine: bool
) -> Failures:
    healed = {one.task for one in failed if one.task in done or latest[one.task].status != "failed"}
    standing = [one for one in failed if one is latest[one.task] and one.task not in healed]
    example = (standing or failed)[-1]
    cause = CAUSES.get(example.cause, CAUSES["internal"])
    outgrew_request = (example.cause, example.phase) == ("disk", "scheduler")
    hosts = dict(Counter(one.host for one in failed).most_common())
    return Failures(
        example=example,
        blame="machine" if by_machine else "payload" if outgrew_request else cause.blame,
        remedy=avoidance(list(hosts)[:_HOSTS_TO_AVOID]) if by_machine else cause.remedy,
        hosts=hosts,
        tasks=sorted((one.task for one in standing), key=natural),
        healed=sorted(healed, key=natural),
        times=[one.ended for one in failed],
    )
