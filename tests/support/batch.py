"""Campaigns on Slurm and on the stand-in for PBS. Each lives on a cluster of its own, beside the others."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from textwrap import dedent

from support.dags import EVENTS, until
from support.project import Project

from srmflow.runners import journal

MERGE = """
[steps.merge]
after = ["events"]
command = ["sh", "-c", "xargs cat < {inputs} | sort -n | xargs > all"]
outputs = { all = "all.txt" }
"""


class BatchCampaign(Project):
    def __init__(self, cluster, folder, toml, cases="", *, submit="", storage="store", env=()):
        """`toml` continues the table [events]. `cases` are branches of a shell `case` on EVENT:ATTEMPT."""
        super().__init__(folder, {**dict(env), **cluster.env})
        self.cluster = cluster
        script = f"#!/bin/sh\nhere='{folder}'\necho $1 >> \"$here/started\"\ncase $1:$SRMFLOW_ATTEMPT in\n"
        self.write("event.sh", f"{script}{dedent(cases)}\nesac\necho $1 > out\n")
        head = (
            f'name = "toy"\nstorage = "{storage}"\n[submit]\non_end = ["sh", "-c", "cat >> ends"]\n{submit}\n'
        )
        self.write("srmflow.toml", head + EVENTS + dedent(toml))

    @property
    def plans(self):
        return sorted(self.folder.glob(".srmflow/toy/plan-*"))

    def attempts(self, task=None):
        return [one for plan in self.plans for one in journal.read_journal(plan) if task in (None, one.task)]

    def story(self, task):
        return [one.cause or one.status for one in self.attempts(task)]

    def lines(self, name):
        return (self.folder / name).read_text().splitlines() if (self.folder / name).exists() else []

    @property
    def started(self):
        """The event of each execution."""
        return sorted(map(int, self.lines("started")))

    def end(self):
        """Wait until the queue is empty. Returns what `on_end` was told, which must have been once."""
        until(lambda: self.lines("ends") or not self.cluster.jobs(), 150)
        until(lambda: not self.cluster.jobs(), 60)
        said = "".join(log.read_text() for plan in self.plans for log in plan.glob("steward.log"))
        assert "Traceback" not in said, said
        assert len(self.lines("ends")) == 1, said
        return json.loads(self.lines("ends")[0])


def short_events_share_jobs(cluster, folder):
    """A first run of 150 short events, of which one fails in its bundle. Two jobs run at a time."""
    toml = f"count = 150\nretries = 1\nresources.cpus = 4\n{MERGE}"
    campaign = BatchCampaign(cluster, folder, toml, "140:0) exit 1;;")
    campaign("submit")
    assert campaign.end()["outcome"] == "done"
    assert campaign.started == sorted([*range(150), 140])
    assert [one.task for one in campaign.attempts() if one.status == "failed"] == ["events/140"]
    assert campaign.lines("store/all.txt") == [" ".join(map(str, range(150)))]
    assert sum(len(list(plan.glob("logs/*"))) for plan in campaign.plans) < 120


@contextmanager
def side_by_side(request, tmp_path_factory, **shared):
    """Start the `scenario` of each chosen test of the module, since they mostly wait. Yields futures."""
    chosen = [item for item in request.session.items if item.module is request.module]
    lives = {item.nodeid: item for item in chosen if hasattr(item.function, "scenario")}
    with ThreadPoolExecutor(6) as threads:
        yield {
            name: threads.submit(item.function.scenario, tmp_path_factory.mktemp("batch"), **shared)
            for name, item in lives.items()
        }


def scenario(function):
    """Makes a test of a function that takes a folder. The fixture `scenarios` runs it in a thread."""

    def test(scenarios, request):
        scenarios[request.node.nodeid].result()

    test.scenario, test.__doc__ = function, function.__doc__
    return test
