"""The oracle of the random edits that no step joins events of several versions."""

import itertools
import posixpath
from pathlib import Path

from srmflow.planning.access import opened
from srmflow.results.outputs import finished


class Results:
    """What a campaign's storage holds now. Each file starts with a digest of all that its payload saw."""

    def __init__(self, campaign):
        self.files, self.listed = {}, {}
        with opened(campaign) as (store, self.workflow):
            found = finished(store, self.workflow)
            for result in found.results():
                task = result.task.id
                self.files[task] = {(one.name, one.path): Path(one.url).read_text() for one in result.outputs}
                members = result.record.about.get("members", ())
                self.listed[task] = [posixpath.basename(one["file"]) for one in members if "file" in one]
        self.state = found.state

    def events_of(self, task):
        """The events that a task is, or descends from."""
        if task.startswith("events"):
            return {task}
        parents = (
            name for series in self.workflow.parents(self.workflow.task(task)) for name in series.ids()
        )
        return set().union(*map(self.events_of, parents))

    def fresh(self):
        """The files of the tasks that are not stale, and rest on no acceptance."""
        unsure = {*self.state.stale, *self.state.accepted}
        return {
            task: files
            for task, files in self.files.items()
            if unsure.isdisjoint({task, *self.events_of(task)})
        }

    def executions(self):
        """What each event's payload saw."""
        return {task: text.split()[0] for task, files in self.files.items() for text in files.values()}


def check_one_version(step, results, from_scratch):
    """`from_scratch` has the `executions` of a run from scratch of each version so far.

    An edit of a list can bring together events that no version had at once, so they are compared in pairs.
    """
    made, events = results.executions(), sorted(results.events_of(step))
    for pair in itertools.combinations((event for event in events if event in made), 2):
        shared = [version for version in from_scratch if all(event in version for event in pair)]
        agreeing = {sum(version[event] == made[event] for event in pair) for version in shared}
        assert 2 in agreeing or 1 not in agreeing, f"{step} has joined two versions: {pair}"
    listed = [file for event in events for file in results.listed.get(event, ())]
    assert len(listed) == len(set(listed)), f"{step} counts a listed file twice: {listed}"
