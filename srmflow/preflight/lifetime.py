"""Whether the credentials will outlast a job."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

from srmflow.campaign.model import Campaign, Policy
from srmflow.manifest.history import History, read_record
from srmflow.manifest.record import BadRecord
from srmflow.storage.credentials import Credential
from srmflow.storage.faults import REMEDIES, Fault, StorageError
from srmflow.storage.store import Store
from srmflow.tasks.durations import duration
from srmflow.tasks.survey import Survey
from srmflow.worker.outcome import CheckResult

_HOUR = 3600
_SAMPLE = 8
_RENEW = {
    "proxy": "Make a longer one (`voms-proxy-init -valid 96:00`), or renew it in place while jobs run.",
    "token": "Have its file renewed while jobs run, or use a proxy.",
}


class Need(NamedTuple):
    """How long a credential should last."""

    seconds: float
    why: str


def of_job(seconds: float, evidence: str) -> Need:
    return Need(seconds + _HOUR, f"{evidence} {duration(seconds)}, and jobs wait in the queue first")


def need(campaign: Campaign, store: Store, state: Survey) -> Need:
    """How long a credential should last: by some finished tasks, or else by the campaign's own limit."""

    def run_time(task: str) -> float:
        with suppress(BadRecord, StorageError, KeyError, TypeError, ValueError):
            return float(read_record(store, History(task), state.done[task]).about["payload_seconds"])
        return 0

    computed = [task for task, name in state.done.items() if not name.is_adopted]
    longest = max(store.map(run_time, computed[:: len(computed) // _SAMPLE + 1]), default=0)
    if longest:
        return of_job(longest, "tasks took up to")
    if limits := {policy.max_runtime for policy in campaign.policies.values()} - {Policy.max_runtime}:
        return of_job(max(limits), "max_runtime is")
    return Need(8 * _HOUR, "no task is done yet to show that this is enough")


def lifetimes(found: Sequence[Credential], needed: Need, now: float) -> Iterator[CheckResult]:
    if not found:
        remedy = "Unless the storage needs none, run `voms-proxy-init` or set BEARER_TOKEN_FILE."
        yield CheckResult("credential", "warning", "there is no proxy and no token for the jobs", remedy)
    lapse: Literal["warning", "failure"] = "failure" if all(one.problem(now) for one in found) else "warning"
    for one in found:
        if problem := one.problem(now):
            yield CheckResult("credential", lapse, problem, REMEDIES[Fault.CREDENTIAL])
        elif one.expires is None:
            yield CheckResult("credential", "ok", f"{one.name} does not tell when it ends")
        else:
            left = f"{one.name} has {duration(one.expires - now)} left"
            if one.expires - now < needed.seconds:
                yield CheckResult("credential", "warning", f"{left}: {needed.why}", _RENEW[one.kind])
            else:
                yield CheckResult("credential", "ok", left)
