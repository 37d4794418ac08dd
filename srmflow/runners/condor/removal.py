"""When HTCondor removes a job that would never end by itself, and how to tell afterwards why it did."""

import math
import re
from collections.abc import Mapping
from typing import Any

from srmflow.runners.base import JobRemoval
from srmflow.runners.condor.site_limits import DECLARED_SECONDS, declared_seconds

IDLE, RUNNING, REMOVED, COMPLETED, HELD, TRANSFERRING, SUSPENDED = range(1, 8)
USER_HOLDS = (1, 15, 16)
"""Hold codes: `condor_hold`, submitted on hold, spooling."""
PACKING = "srmflow is packing short tasks into bundles"
"""The reason of the hold by which `packing.py` takes jobs back. HTCondor adds who held them."""
HELD_FOR_PACKING = f'JobStatus == {HELD} && substr(HoldReason, 0, {len(PACKING)}) =?= "{PACKING}"'

_FAILED_STARTS = 10
_STARTS = 100
_TRANSFER_HOLDS = (12, 13)
_TIME_HOLDS = (46, 47)
_WORDS = {
    "time": "wall ?(time|clock)|run ?time|time limit|JobCurrentStart",
    "memory": "memory|ResidentSetSize",
    "disk": "disk",
}
_LAST_EVICTIONS = 5
"""An eviction may have nothing to do with memory, so a job with no retry left gets several starts."""

JOB_SECONDS = (
    "int($(srmflow_bundle) * ($(srmflow_runtime) + max({1800, $(srmflow_runtime) / 4})) + $(srmflow_stagger))"
)
"""A whole job's time limit, with room for staging. It catches a worker that hangs."""
TIMING = {
    "My.SrmflowMaxIdle": "$(srmflow_idle)",
    "My.SrmflowMaxHeld": "$(srmflow_held)",
    "My.SrmflowMaxRun": "$(srmflow_job_seconds)",
    "My.SrmflowQueueMoved": "0",
    "My.SrmflowPausedUntil": "0",
    "My.SrmflowOverMemory": "(MemoryUsage > RequestMemory && "
    f"NumJobStarts >= ifThenElse($(attempt) < $(srmflow_retries), 1, {_LAST_EVICTIONS})) =?= true",
    "My.SrmflowOverTime": f"(MY.LastRemoteWallClockTime >= ({DECLARED_SECONDS})) =?= true",
    # Started again as it is, such a job would only be evicted again.
    "My.SrmflowEvicted": f"JobStatus == {IDLE} && MY.LastJobStatus =?= {RUNNING}"
    " && (SrmflowOverMemory || SrmflowOverTime)",
}
_WAITED = "time() - EnteredCurrentStatus"
REMOVE_WHEN = " || ".join(
    f"({condition}) =?= true"
    for condition in (
        f"JobStatus == {HELD} && !member(HoldReasonCode ?: 0, {{{', '.join(map(str, USER_HOLDS))}}})"
        f" && {_WAITED} >= SrmflowMaxHeld",
        f"{HELD_FOR_PACKING} && {_WAITED} > 600",
        "SrmflowEvicted",
        f"JobStatus == {IDLE}"
        " && time() - max({EnteredCurrentStatus, SrmflowQueueMoved, SrmflowPausedUntil}) > SrmflowMaxIdle",
        f"member(JobStatus, {{{RUNNING}, {TRANSFERRING}, {SUSPENDED}}}) && {_WAITED} > SrmflowMaxRun",
        f"JobStatus == {IDLE}"
        f" && (NumShadowStarts - NumJobStarts > {_FAILED_STARTS} || NumJobStarts > {_STARTS})",
    )
)

Ad = Mapping[str, Any]
"""A job's ad, with its expressions evaluated and what is undefined left out."""


def why_removed(ad: Ad, now: float) -> JobRemoval:
    """Work the cause out from the ad, which does not say when `periodic_remove` fired, nor why."""
    reason = str(ad.get("RemoveReason", ""))
    before = ad.get("LastJobStatus")
    if before == HELD and (code := ad.get("LastHoldReasonCode", ad.get("HoldReasonCode"))) not in USER_HOLDS:
        return _held(ad, code, str(ad.get("LastHoldReason", ad.get("HoldReason", ""))))
    if "PeriodicRemove" not in reason:
        cause = "" if reason.startswith("via condor_rm") else _resource(reason, ad)
        return JobRemoval(cause or "removed", f"the job was removed: {reason or 'no reason is known'}")
    if before == IDLE and ad.get("SrmflowOverMemory"):
        used, asked = ad["MemoryUsage"], ad["RequestMemory"]
        return JobRemoval(
            "memory", f"the job was evicted, having used {used} MB of memory and asked for {asked}"
        )
    if before == IDLE and ad.get("SrmflowOverTime"):
        return JobRemoval("time", "the job was evicted after the time that it had asked of the site")
    shadows, starts = ad.get("NumShadowStarts", 0), ad.get("NumJobStarts", 0)
    if shadows - starts > _FAILED_STARTS or starts > _STARTS:
        return JobRemoval("restarts", f"the job was sent to a machine {shadows} times, and never finished")
    if before == IDLE and now - ad.get("QDate", 0) > (limit := ad.get("SrmflowMaxIdle", 0)):
        return JobRemoval("no-match", f"no machine took the job within max_idle ({limit} s)")
    if before != IDLE and now - ad.get("JobCurrentStartDate", now) > (limit := ad.get("SrmflowMaxRun", 0)):
        return JobRemoval("time", f"the worker was still running after {limit} s")
    return JobRemoval("removed", "the campaign's own `periodic_remove` removed the job")


def _held(ad: Ad, code: object, reason: str) -> JobRemoval:
    cause = "time" if code in _TIME_HOLDS else "" if code in _TRANSFER_HOLDS else _resource(reason, ad)
    if cause == "memory" and "RequestMemory" in ad:
        return JobRemoval(cause, f"the job outgrew its request of {ad['RequestMemory']} MB of memory", reason)
    if cause == "disk" and "RequestDisk" in ad:
        return JobRemoval(cause, f"the job outgrew its request of {ad['RequestDisk']} KB of disk", reason)
    return JobRemoval(cause or "held", f"HTCondor held the job: {reason}", reason)


def _resource(reason: str, ad: Ad) -> str:
    """What ran out, by a site's own words. If they quote a whole expression, the ad decides."""
    named = [cause for cause, words in _WORDS.items() if re.search(words, reason, re.IGNORECASE)]
    if len(named) == 1:
        return named[0]
    ran = ad.get("EnteredCurrentStatus", 0) - ad.get("JobCurrentStartDate", math.inf)
    exceeded = {
        "time": ran >= (declared_seconds(ad) or math.inf),
        "memory": ad.get("MemoryUsage", 0) > ad.get("RequestMemory", math.inf),
        "disk": ad.get("DiskUsage", 0) > ad.get("RequestDisk", math.inf),
    }
    return next((cause for cause in named or ["time"] if exceeded[cause]), "")
