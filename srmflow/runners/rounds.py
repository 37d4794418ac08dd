"""Starts a campaign's runs, on any runner."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from srmflow.campaign.model import Campaign
from srmflow.errors import UsageError
from srmflow.planning.plan import Plan
from srmflow.runners import registry
from srmflow.runners.base import LOCAL, Round, Runner


def submit(runner: Runner, plan: Plan) -> Round:
    folder = runner.write(plan)
    with _turn(folder.parent):
        refuse_if_live(plan.campaign)
        return runner.start(plan.campaign, folder)


def refuse_if_live(campaign: Campaign) -> None:
    for runner in registry.in_use(campaign):
        if runner.name != LOCAL and (live := runner.observe(campaign).rounds):
            raise UsageError(
                f"{campaign.spec.name} is already in the queue, as {live[0].label}",
                "Follow it with `srmflow status`, or end it with `srmflow cancel`.",
            )


@contextmanager
def _turn(home: Path) -> Iterator[None]:
    """Of two submits at once, the second sees the first, where the file system has locks."""
    with (home / ".submit.lock").open("a") as lock:
        with suppress(OSError):
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield
