"""What would keep Slurm or PBS from running a campaign, for `srmflow check` and before a plan starts."""

import os
import shutil
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from srmflow.campaign.model import Campaign, Policy
from srmflow.errors import SrmflowError, UsageError
from srmflow.runners.batch import arrays, judging
from srmflow.runners.batch.follow_up import steward_request
from srmflow.runners.batch.order import GroupRules, Order, rules_of
from srmflow.runners.batch.queue import ArrayRequest, Queue, SubmitRefused
from srmflow.runners.batch.state import NodeAttempt
from srmflow.worker.outcome import CheckResult

_MOVE = "Set `state_dir` under [submit] to a folder that the nodes share."


def check(campaign: Campaign, queue: Queue) -> Iterator[CheckResult]:
    if (state := campaign.state_dir.resolve()).is_relative_to("/tmp"):
        yield CheckResult(
            "folder", "warning", f"the plan would lie in {state}, and each node has its own /tmp", _MOVE
        )
    if queue.wrapper and not shutil.which(queue.wrapper[0]):
        message = f"{queue.wrapper[0]} is no program here"
        yield CheckResult("scheduler", "failure", message, "Correct `command` under [submit].")
        return
    try:
        queue.poll()
        rules = rules_of(campaign, queue, campaign.policies)
    except SrmflowError as error:
        yield CheckResult("scheduler", "failure", error.message, error.remedy)
        return
    yield CheckResult("scheduler", "ok", f"{queue.title} answers")
    for key, one in rules.items():
        yield from _time(key, one)


def _time(group: str, rules: GroupRules) -> Iterator[CheckResult]:
    """Warns of a `max_runtime` above the site's limit. The default is cut to the limit in silence."""
    wanted = rules.max_runtime if rules.max_runtime != Policy.max_runtime else 0
    limit = rules.site_of(rules.retries).seconds
    if rules.requeue_after is None and 0 < limit < wanted:
        message = f"{group}: max_runtime is {wanted:g} s, and the site ends these jobs after {limit} s"
        yield CheckResult(
            "time", "warning", message, "Choose a partition or queue that allows more, or use `checkpoint`."
        )


def usable_folder(folder: Path, queue: type[Queue]) -> Path:
    if set(str(folder)) & set(queue.not_in_paths) or not str(folder).isprintable():
        raise UsageError(
            f"{queue.title} cannot write logs in {folder.parent}",
            f"Set `state_dir` under [submit] to a path without any of {' '.join(queue.not_in_paths)}",
        )
    return folder


def dry_run(folder: Path, order: Order, queue: Queue) -> None:
    """Ask whether each group's jobs would be taken, so that a mistake in a late step shows now."""
    for group, rules in order.rules.items():
        request = ArrayRequest(
            name=f"{order.prefix}.trial",
            script=arrays.script(folder),
            output=Path(os.devnull),
            size=judging.size_of(NodeAttempt(tasks=()), rules),
            options=rules.options[0],
        )
        try:
            queue.dry_run(request)
        except SubmitRefused as refusal:
            if refusal.objection in ("request", "host"):
                raise refused(queue, refusal, f"the jobs of {group}") from refusal


def fit_the_steward(folder: Path, order: Order, queue: Queue) -> None:
    """Save the order with less time for its stewards, if a qos or an account would hold them back for ever.

    No command tells which of those limits apply. So where one is that short, an empty job tries them.
    """
    shorter = {limit for limit in queue.time_limits() if 0 < limit < order.steward_size.seconds}
    for less in sorted(shorter, reverse=True):
        empty = replace(steward_request(folder, order, "probe", delay=0), script="#!/bin/sh\n")
        if not _is_too_long(empty, queue):
            break
        order = replace(order, steward_size=replace(order.steward_size, seconds=less))
        order.save(folder)


def _is_too_long(request: ArrayRequest, queue: Queue) -> bool:
    try:
        probe = queue.submit(request)
    except SubmitRefused as refusal:
        return refusal.objection == "time"
    try:
        for _ in range(judging.VERDICT_SECONDS):
            waiting = [job for job in queue.poll() if job.id == probe and job.state == "idle"]
            if all(job.reason for job in waiting):
                return any(judging.is_over_the_limit(job, request.options) for job in waiting)
            time.sleep(1)
        return False
    finally:
        queue.cancel([probe])


def refused(queue: Queue, refusal: SubmitRefused, what: str = "a job") -> SrmflowError:
    if refusal.objection == "host":
        return SrmflowError(refusal.message, f"Work on a login host of the {queue.title} cluster.")
    return UsageError(f"{queue.title} refuses {what}: {refusal.message}", refusal.remedy)
