"""Campaigns whose code changes, run in the test's own process but with the checks of `srmflow run`."""

from support.campaigns import load, work

import srmflow
from srmflow.campaign.versions.kept import keep_todays
from srmflow.planning.prepare import prepare

SIMULATE = "#!/bin/sh\ntau0=0.6\necho $1 $tau0 > out\n"
CAMPAIGN = """
name = "test"
storage = "store"

[events]
count = 3
ship = ["simulate.sh"]
command = ["./simulate.sh", "{event}"]
outputs = { out = "ev{event}" }

[steps.merge]
after = ["events"]
command = ["sh", "-c", "xargs cat < {inputs} > all"]
outputs = { all = "all" }
"""


def start(project, text=CAMPAIGN):
    project.write("simulate.sh", SIMULATE)
    project.write("srmflow.toml", text)
    return srmflow.load_campaign(project.folder / "srmflow.toml")


def run(project, *tasks, pilot=0):
    """Returns the tasks whose payloads ran."""
    campaign = load(project)
    plan = prepare(campaign, lambda store, state: None, tasks, pilot=pilot).plan
    keep_todays(campaign)
    planned = [task for node in plan.nodes for task in node.tasks]
    if plan.remake:
        return work(project)
    return work(project, *planned) if planned else []


def mend(project, value="0.4"):
    project.write("simulate.sh", SIMULATE.replace("0.6", value))
