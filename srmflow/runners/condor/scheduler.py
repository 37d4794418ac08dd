"""Hands a DAG to HTCondor, follows it and takes it back. Everything here can raise SchedulerError."""

import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from operator import itemgetter
from pathlib import Path

from srmflow.campaign.model import Campaign
from srmflow.errors import SchedulerError, UsageError
from srmflow.planning.access import Progress
from srmflow.runners.base import HTCONDOR, Observation, Round
from srmflow.runners.condor import dag_state, layout
from srmflow.runners.condor.jobs import queued_jobs
from srmflow.runners.condor.removal import COMPLETED, HELD, REMOVED, USER_HOLDS
from srmflow.runners.condor.tools import Schedd, condor
from srmflow.runners.folder import jobs_ended, plan_folders
from srmflow.runners.policy.timing import CANCEL_SECONDS, OUTAGE_SECONDS
from srmflow.runners.tape import recall


def submit(campaign: Campaign, folder: Path) -> Round:
    schedd = Schedd(campaign.submit.schedd)
    _dry_run(campaign, folder)
    mark = f'My.SrmflowCampaign = "{_key(campaign)}"'
    options = ("-batch-name", campaign.spec.name, "-append", mark)
    said = condor("condor_submit_dag", *options, layout.DAG, folder=folder, variables=schedd.variables)
    if not (found := re.search(r"submitted to cluster (\d+)", said)):
        raise SchedulerError(f"condor_submit_dag named no cluster: {said.strip()}", "Look at `condor_q`.")
    if not schedd.name:
        dag_state.remember(folder, _schedd_with(f"{_ours(campaign)} && ClusterId == {found[1]}"))
    return _round(int(found[1]), folder)


def _round(cluster: int, folder: Path | None) -> Round:
    return Round(
        HTCONDOR, str(cluster), f"cluster {cluster}", folder, cluster, folder and folder / layout.DAG
    )


def locate(campaign: Campaign) -> dict[Schedd, list[Round]]:
    """The DAGs of this storage and name that are in a queue, whoever submitted them.

    It asks the schedulers that took its unfinished DAGs. If they have none, it asks the one for the next.
    """
    live = f"{_ours(campaign)} && JobUniverse == 7 && JobStatus != {REMOVED} && JobStatus != {COMPLETED}"
    folders = {folder.name: folder for folder in plan_folders(campaign)}
    takers = {dag_state.schedd_of(folder): folder for folder in filter(dag_state.may_live, folders.values())}
    usual, silence = Schedd(campaign.submit.schedd), None
    found: dict[Schedd, list[Round]] = {}
    for schedd in dict.fromkeys([*takers, usual]):
        if found and schedd not in takers:
            break
        try:
            for ad in sorted(schedd.query(live, ("ClusterId", "UserLog")), key=itemgetter("ClusterId")):
                folder = folders.get(Path(ad.get("UserLog", "")).parent.name)
                found.setdefault(schedd, []).append(_round(ad["ClusterId"], folder))
        except SchedulerError as error:
            if schedd != usual:
                error.remedy = (
                    f"If {schedd.name} is gone for good, delete {takers[schedd]}/{dag_state.SCHEDD_FILE}."
                )
            silence = silence or error
    if silence and not found:
        raise silence
    return found


def observe(campaign: Campaign) -> Observation:
    found = locate(campaign)
    jobs = [
        job
        for schedd in found or [Schedd(campaign.submit.schedd)]
        for job in queued_jobs(_ours(campaign), schedd)
    ]
    return Observation([one for rounds in found.values() for one in rounds], jobs)


def wait(started: Round, progress: Progress) -> None:
    """Returns when the DAG has left the queue."""
    from tenacity import (
        Retrying,
        retry_if_exception_type,
        stop_after_delay,
        wait_exponential,
    )  # slow to import

    folder, cluster = started.folder, started.id
    assert folder
    total = layout.DagRules.load(folder).nodes
    patiently = Retrying(
        retry=retry_if_exception_type(SchedulerError),
        stop=stop_after_delay(OUTAGE_SECONDS),
        wait=wait_exponential(max=30),
        reraise=True,
    )
    began, query = time.monotonic(), dag_state.schedd_of(folder).query
    ask: Callable[..., list[dict[str, object]]] = query
    while True:
        ads = ask(f"ClusterId == {cluster}", ("JobStatus", "HoldReason", "HoldReasonCode"))
        ask = patiently.wraps(query)
        progress(jobs_ended(folder), total)
        if not ads or ads[0]["JobStatus"] == COMPLETED:
            return
        if ads[0]["JobStatus"] == HELD and ads[0].get("HoldReasonCode") not in USER_HOLDS:
            raise SchedulerError(
                f"HTCondor holds the DAG itself: {ads[0].get('HoldReason')}",
                f"Mend that and run `condor_release {cluster}`, or run `srmflow cancel`.",
            )
        time.sleep(min(0.5 + (time.monotonic() - began) / 60, 15))


def cancel(campaign: Campaign) -> Round | None:
    from tenacity import RetryError, Retrying, retry_if_result, stop_after_delay, wait_fixed

    until_gone = Retrying(
        retry=retry_if_result(bool), stop=stop_after_delay(CANCEL_SECONDS), wait=wait_fixed(0.5)
    )
    found = locate(campaign)
    for schedd, rounds in found.items():
        schedd.run("condor_rm", *(one.id for one in rounds))
    for schedd in found:
        with suppress(RetryError):
            until_gone(schedd.query, _ours(campaign), ("ClusterId",))
    for folder in filter(None, (one.folder for rounds in found.values() for one in rounds)):
        (folder / recall.WAITING).unlink(missing_ok=True)
    return next((rounds[0] for rounds in found.values()), None)


def _key(campaign: Campaign) -> str:
    return layout.campaign_key(campaign.spec.storage, campaign.spec.name)


def _ours(campaign: Campaign) -> str:
    return f'SrmflowCampaign == "{_key(campaign)}"'


def _schedd_with(constraint: str) -> Schedd:
    """The scheduler that has this job. A site's wrapper may have picked any of the pool's."""
    for scope in _scopes():
        with suppress(SchedulerError):
            said = condor("condor_q", *scope, "-constraint", constraint, "-af", "GlobalJobId")
            if found := re.search(r"^(\S+)#\d+\.\d+#\d+$", said, re.MULTILINE):
                Schedd(found[1]).query(constraint, ("ClusterId",))  # not every pool knows its own by name
                return Schedd(found[1])
    return Schedd()


def _scopes() -> Iterator[tuple[str, ...]]:
    """The options that name each scheduler. `-global` passes over one that has reported no job yet."""
    yield ()
    with suppress(SchedulerError):
        yield from (("-name", name) for name in condor("condor_status", "-schedd", "-af", "Name").split())


def _dry_run(campaign: Campaign, folder: Path) -> None:
    """DAGMan takes half a minute to give up on each node that HTCondor refuses, so find that out here."""
    if campaign.submit.command:
        return  # The site's wrapper may complete the submit file.
    macros = ("attempt=0", "RETRY=0", "JOB=trial", "srmflow_node=trial", "srmflow_tasks=trial")
    for submit_file in sorted(folder.glob("*.sub")):
        try:
            condor("condor_submit", "-dry-run", os.devnull, *macros, submit_file.name, folder=folder)
        except SchedulerError as error:
            if "ERROR" not in error.message:
                raise
            if "proxy" in error.message.lower():
                raise SchedulerError(error.message, "Renew the proxy, then submit again.") from error
            raise UsageError(
                f"HTCondor refuses the jobs of {submit_file.stem}: {error.message}",
                f"Correct the `[condor]` commands. The whole submit file is {submit_file}.",
            ) from error
