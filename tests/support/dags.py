"""Campaigns on the test pool."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from textwrap import dedent

from support.project import Project

from srmflow.runners import journal

EVENTS = """
[events]
command = ["./event.sh", "{event}"]
ship = ["event.sh"]
outputs = { out = "ev{event}.txt" }
"""


def until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.3)
    return value


class Campaign(Project):
    """`finished` is what `submit --wait` printed."""

    future = None

    @property
    def plan(self):
        return max(self.folder.glob("**/plan-*"))

    @property
    def finished(self):
        assert not self.future.exception(), self.future.exception()
        log = self.plan / "post.log"
        assert not log.exists() or not log.read_text()
        return self.future.result()

    def start(self, *options, status=0):
        self.future = self.threads.submit(self, "submit", "--wait", *options, status=status)
        return self

    def direct(self, scenario):
        """Act on the running campaign in a thread. `directed` then has what the scenario returned."""
        self.scenario = self.threads.submit(scenario, self)
        return self

    @property
    def directed(self):
        return self.scenario.result()

    def attempts(self, task=None):
        return [one for one in journal.read_journal(self.plan) if task in (None, one.task)]

    def story(self, task):
        return [one.cause or one.status for one in self.attempts(task)]

    def output(self, name):
        return (self.folder / "store" / name).read_text()

    def jobs(self, program="condor_q", constraint="true"):
        """The ads of the newest plan's jobs, oldest first."""
        plans = sorted(self.folder.glob("**/plan-*"))
        ours = f'SrmflowPlan == "{plans[-1].name if plans else ""}" && {constraint}'
        ads = json.loads(self.pool.run(program, "-json", "-constraint", ours).strip() or "[]")
        return sorted(ads, key=lambda ad: ad["ClusterId"])


class Campaigns(ThreadPoolExecutor):
    def __init__(self, pool, folder):
        super().__init__(32)
        self.pool, self.folder, self.made = pool, folder, []

    def __exit__(self, *exception):
        for campaign in self.made:
            if campaign.jobs():
                campaign("cancel")
        return super().__exit__(*exception)

    def new(self, name, toml, script="echo $1 > out", storage="store", env=(), folder=""):
        """`toml` continues the table [events], and `script` is each event's payload."""
        campaign = Campaign(self.folder / (folder or name), {**dict(env), **self.pool.env})
        campaign.pool, campaign.threads = self.pool, self
        campaign.write("event.sh", f"#!/bin/sh\n{dedent(script)}\n")
        campaign.write("srmflow.toml", f'name = "{name}"\nstorage = "{storage}"\n{EVENTS}{dedent(toml)}')
        self.made.append(campaign)
        return campaign
