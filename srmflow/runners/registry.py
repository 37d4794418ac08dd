"""Finds the runner of a campaign, or of a plan's folder. A new scheduler gets a line in `RUNNERS`."""

from pathlib import Path
from pkgutil import resolve_name

from srmflow.campaign.model import Campaign
from srmflow.runners.base import HTCONDOR, LOCAL, Runner
from srmflow.runners.folder import plan_folders, runner_name

RUNNERS = {
    HTCONDOR: "srmflow.runners.condor.runner:CondorRunner",
    "slurm": "srmflow.runners.batch.runner:SlurmRunner",
    "pbs": "srmflow.runners.batch.runner:PbsRunner",
    LOCAL: "srmflow.runners.local.runner:LocalRunner",
}
"""A host that has several schedulers gets the first."""


def named(name: str) -> Runner:
    runner: Runner = resolve_name(RUNNERS[name])()
    return runner


def for_campaign(campaign: Campaign) -> Runner:
    """The runner that `submit` uses: the one that the campaign names, or else the one that this host has."""
    schedulers = [name for name in RUNNERS if name != LOCAL]
    here = (name for name in schedulers if named(name).is_here())
    return named(campaign.submit.scheduler or next(here, schedulers[0]))


def of_folder(folder: Path) -> Runner:
    return named(runner_name(folder))


def live_folders(campaign: Campaign) -> list[Path]:
    """The plans that were started, and are not known to have ended."""
    return [folder for folder in plan_folders(campaign) if of_folder(folder).may_live(folder)]


def in_use(campaign: Campaign) -> list[Runner]:
    """The runners that may have jobs of the campaign: its own, and those of its plans that may live."""
    live = map(runner_name, live_folders(campaign))
    return [named(name) for name in dict.fromkeys([for_campaign(campaign).name, *live])]
