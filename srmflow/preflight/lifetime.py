"""Whether the credentials will outlast a job."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from srmflow.campaign.model import Campaign, Policy
from srmflow.manifest.history import History, read_record
from srmflow.manifest.record import BadRecord
from srmflow.storage.credentials import Credential
from srmflow.storage.faults import REMEDIES, Fault, StorageError
from srmflow.storage.store import Store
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


def need(campaign: Campaign, store: Store, state: Survey) -> Need:
    """How long a credential should last: by some finished tasks, or else by the campaign's own limit."""

    def run_time(task: str) -> float:
        with suppress(BadRecord, StorageError, KeyError, TypeError, ValueError):
            return float(read_record(store, History(task), state.done[task]).about["payload_seconds"])
        return 0

    computed = [task for task, name in state.done.items() if not name.is_adopted]
    longest = max(store.map(run_time, computed[:: len(computed) // _SAMPLE + 1]), default=0)
    if longest:
        return Need(longest + _HOUR, f"tasks took up to {_span(longest)}, and they wait in the queue first")
    if limits := {policy.max_runtime for policy in campaign.policies.values()} - {Policy.max_runtime}:
        return Need(
            max(limits) + _HOUR, f"max_runtime is {_span(max(limits))}, and jobs wait in the queue first"
        )
    return Need(8 * _HOUR, "no task is done yet to show that this is enough")


def lifetimes(found: Sequence[Credential], needed: Need, now: float) -> Iterator[CheckResult]:
    if not found:
        remedy = "Unless the storage needs none, run `voms-proxy-init` or set BEARER_TOKEN_FILE."
        yield CheckResult("credential", "warning", "there is no proxy and no token for the jobs", remedy)
    any_holds = any(not credential.problem(now) for credential in found)
    for credential in found:
        if problem := credential.problem(now):
            yield CheckResult(
                "credential", "warning" if any_holds else "failure", problem, REMEDIES[Fault.CREDENTIAL]
            )
        elif credential.expires is None:
            yield CheckResult("credential", "ok", f"{credential.name} does not tell when it ends")
        else:
            left = f"{credential.name} has {_span(credential.expires - now)} left"
            if credential.expires - now < needed.seconds:
                yield CheckResult("credential", "warning", f"{left}: {needed.why}", _RENEW[credential.kind])
            else:
                yield CheckResult("credential", "ok", left)


def _span(seconds: float) -> str:
    return f"{seconds / _HOUR:.1f} h" if seconds >= _HOUR else f"{seconds / 60:.0f} min"
