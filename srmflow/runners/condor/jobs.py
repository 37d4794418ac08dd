"""The node jobs that are in the queue."""

from srmflow.runners.base import HTCONDOR, QueuedJob
from srmflow.runners.condor.removal import COMPLETED, HELD, IDLE, REMOVED, USER_HOLDS, Ad
from srmflow.runners.condor.tools import DEFAULT_SCHEDD, Schedd

_ATTRIBUTES = (
    *("ClusterId", "ProcId", "JobStatus", "EnteredCurrentStatus", "RemoteHost", "LastRemoteHost"),
    *("HoldReason", "HoldReasonCode", "SrmflowTasks", "SrmflowAttempt"),
)


def queued_jobs(constraint: str, schedd: Schedd = DEFAULT_SCHEDD) -> list[QueuedJob]:
    live = f"SrmflowTasks =!= undefined && JobStatus != {REMOVED} && JobStatus != {COMPLETED}"
    return [_job(ad, schedd) for ad in schedd.query(f"({constraint}) && {live}", _ATTRIBUTES)]


def host_of(ad: Ad) -> str:
    return str(ad.get("RemoteHost") or ad.get("LastRemoteHost") or "").rpartition("@")[2]


def _job(ad: Ad, schedd: Schedd) -> QueuedJob:
    status = ad["JobStatus"]
    return QueuedJob(
        id=f"{ad['ClusterId']}.{ad['ProcId']}",
        tasks=tuple(ad["SrmflowTasks"].split()),
        state="idle" if status == IDLE else "held" if status == HELD else "running",
        since=float(ad.get("EnteredCurrentStatus", 0)),
        host="" if status == IDLE else host_of(ad),
        attempt=ad.get("SrmflowAttempt", 0),
        hold_reason=ad.get("HoldReason", "") if status == HELD else "",
        held_by_user=status == HELD and ad.get("HoldReasonCode") in USER_HOLDS,
        scheduler=HTCONDOR,
        server=schedd.name,
    )
