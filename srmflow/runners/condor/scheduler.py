"""Hands a DAG to HTCondor, follows it and takes it back. Everything here can raise SchedulerError."""

import fcntl
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from tenacity import (
    RetryError,
    Retrying,
    retry_if_exception_type,
    retry_if_result,
    stop_after_delay,
    wait_exponential,
    wait_fixed,
)

from srmflow.campaign.model import Campaign
from srmflow.errors import SchedulerError, UsageError
from srmflow.runners.condor import dag_state, layout
from srmflow.runners.condor.jobs import QueuedJob, queued_jobs
from srmflow.runners.condor.removal import COMPLETED, HELD, REMOVED, USER_HOLDS
from srmflow.runners.condor.tools import Schedd, condor
from srmflow.runners.folder import plan_folders
from srmflow.runners.tape import recall
from srmflow.worker.stagger import OUTCOMES

__all__ = [
    "QueuedJob",
    "cancel",
    "live_cluster",
    "live_plans",
    "locate",
    "queue",
    "refuse_if_live",
    "submit",
    "wait",
]

_OUTAGE_SECONDS = 900
"""A scheduler that restarts keeps its DAGs, so `wait` sits out this much silence."""
_CANCEL_SECONDS = 30


class Queued(NamedTuple):
    """Where a campaign is. Without a live DAG, the scheduler is the one that would get the next."""

    schedd: Schedd
    clusters: list[int]


def submit(campaign: Campaign, dag: Path) -> int:
    """Returns the cluster id of the DAG."""
    folder, schedd = dag.parent, Schedd(campaign.schedd)
    with _turn(folder.parent):
        refuse_if_live(campaign)
        _rehearse(campaign, folder)
        mark = f'My.SrmflowCampaign = "{_key(campaign)}"'
        options = ("-batch-name", campaign.spec.name, "-append", mark)
        said = condor("condor_submit_dag", *options, dag.name, folder=folder, variables=schedd.variables)
        if not (found := re.search(r"submitted to cluster (\d+)", said)):
            raise SchedulerError(f"condor_submit_dag named no cluster: {said.strip()}", "Look at `condor_q`.")
        if not schedd.name:
            dag_state.remember(folder, _taker(f"{_ours(campaign)} && ClusterId == {found[1]}"))
    return int(found[1])


def locate(campaign: Campaign) -> Queued:
    """Asks the schedulers that took its unfinished DAGs, and then the one that would get the next."""
    live = f"{_ours(campaign)} && JobUniverse == 7 && JobStatus != {REMOVED} && JobStatus != {COMPLETED}"
    takers = {dag_state.schedd_of(folder): folder for folder in live_plans(campaign)}
    usual, silence = Schedd(campaign.schedd), None
    for schedd in dict.fromkeys([*reversed(takers), usual]):
        try:
            if ads := schedd.query(live, ("ClusterId",)):
                return Queued(schedd, sorted(ad["ClusterId"] for ad in ads))
        except SchedulerError as error:
            if schedd != usual:
                error.remedy = (
                    f"If {schedd.name} is gone for good, delete {takers[schedd]}/{dag_state.SCHEDD_FILE}."
                )
            silence = silence or error
    if silence:
        raise silence
    return Queued(usual, [])


def live_plans(campaign: Campaign) -> list[Path]:
    return list(filter(dag_state.may_live, plan_folders(campaign)))


def live_cluster(campaign: Campaign) -> int | None:
    """The DAG of this storage and name that is in the queue, whoever submitted it."""
    return min(locate(campaign).clusters, default=None)


def refuse_if_live(campaign: Campaign) -> None:
    if (cluster := live_cluster(campaign)) is not None:
        raise UsageError(
            f"{campaign.spec.name} is already in the queue, as cluster {cluster}",
            "Follow it with `srmflow status`, or end it with `srmflow cancel`.",
        )


def wait(cluster: int, dag: Path, on_progress: Callable[[int, int, int], None]) -> None:
    """Returns when the DAG has left the queue. Reports the nodes that are done, failed and planned."""
    total = layout.Rules.load(dag.parent).nodes
    patiently = Retrying(
        retry=retry_if_exception_type(SchedulerError),
        stop=stop_after_delay(_OUTAGE_SECONDS),
        wait=wait_exponential(max=30),
        reraise=True,
    )
    began, query = time.monotonic(), dag_state.schedd_of(dag.parent).query
    ask: Callable[..., list[dict[str, object]]] = query
    while True:
        ads = ask(f"ClusterId == {cluster}", ("JobStatus", "HoldReason", "HoldReasonCode"))
        ask = patiently.wraps(query)
        on_progress(*_outcomes(dag.parent), total)
        if not ads or ads[0]["JobStatus"] == COMPLETED:
            return
        if ads[0]["JobStatus"] == HELD and ads[0].get("HoldReasonCode") not in USER_HOLDS:
            raise SchedulerError(
                f"HTCondor holds the DAG itself: {ads[0].get('HoldReason')}",
                f"Mend that and run `condor_release {cluster}`, or run `srmflow cancel`.",
            )
        time.sleep(min(0.5 + (time.monotonic() - began) / 60, 15))


def cancel(campaign: Campaign) -> int | None:
    """Remove the live DAG with its jobs. Returns its cluster id, or None if there is none."""
    schedd, clusters = locate(campaign)
    if not clusters:
        return None
    schedd.run("condor_rm", *map(str, clusters))
    until_gone = Retrying(
        retry=retry_if_result(bool), stop=stop_after_delay(_CANCEL_SECONDS), wait=wait_fixed(0.5)
    )
    with suppress(RetryError):
        until_gone(schedd.query, _ours(campaign), ("ClusterId",))
    for folder in plan_folders(campaign):
        (folder / recall.WAITING).unlink(missing_ok=True)
    return min(clusters)


def queue(campaign: Campaign) -> list[QueuedJob]:
    return queued_jobs(_ours(campaign), locate(campaign).schedd)


def _key(campaign: Campaign) -> str:
    return layout.campaign_key(campaign.spec.storage, campaign.spec.name)


def _ours(campaign: Campaign) -> str:
    return f'SrmflowCampaign == "{_key(campaign)}"'


def _taker(constraint: str) -> Schedd:
    """A site's wrapper may have picked any of the pool's schedulers, and its default may change."""
    for scope in _scopes():
        with suppress(SchedulerError):
            said = condor("condor_q", *scope, "-constraint", constraint, "-af", "GlobalJobId")
            if found := re.search(r"^(\S+)#\d+\.\d+#\d+$", said, re.MULTILINE):
                Schedd(found[1]).query(constraint, ("ClusterId",))  # not every pool knows its own by name
                return Schedd(found[1])
    return Schedd()


def _scopes() -> Iterator[tuple[str, ...]]:
    """`condor_q -global` would pass over a scheduler that has not yet reported its first job."""
    yield ()
    with suppress(SchedulerError):
        yield from (("-name", name) for name in condor("condor_status", "-schedd", "-af", "Name").split())


@contextmanager
def _turn(folder: Path) -> Iterator[None]:
    """Of two submits at once, the second sees the first, where the file system has locks."""
    with (folder / ".submit.lock").open("a") as lock:
        with suppress(OSError):
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _rehearse(campaign: Campaign, folder: Path) -> None:
    """DAGMan takes half a minute to give up on each node that HTCondor refuses, so find that out here."""
    if campaign.submit_command:
        return  # The site's wrapper may complete the description.
    macros = ("attempt=0", "RETRY=0", "JOB=trial", "srmflow_node=trial", "srmflow_tasks=trial")
    for description in sorted(folder.glob("*.sub")):
        try:
            condor("condor_submit", "-dry-run", os.devnull, *macros, description.name, folder=folder)
        except SchedulerError as error:
            if "ERROR" not in error.message:
                raise
            if "proxy" in error.message.lower():
                raise SchedulerError(error.message, "Renew the proxy, then submit again.") from error
            raise UsageError(
                f"HTCondor refuses the jobs of {description.stem}: {error.message}",
                f"Correct the `[condor]` commands. The whole description is {description}.",
            ) from error


def _outcomes(folder: Path) -> tuple[int, int]:
    try:
        letters = (folder / OUTCOMES).read_bytes()
    except FileNotFoundError:
        return 0, 0
    return letters.count(b"d"), letters.count(b"f")
