"""Tells in words how stale events differ from what the campaign would make today."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from srmflow.campaign.known_versions import KnownVersions
from srmflow.campaign.versions.difference import CodeDiff, compare
from srmflow.manifest.history import History, read_record
from srmflow.manifest.record import UNKNOWN, BadRecord
from srmflow.storage.store import Store
from srmflow.tasks.acceptances import BASIS, CODE, INPUTS, PARENTS, RECORD, Change
from srmflow.tasks.series import Task
from srmflow.tasks.spec import Group
from srmflow.tasks.survey import Survey


def code_diff(versions: KnownVersions, code: str, group: Group) -> CodeDiff:
    """The difference between the version with this fingerprint and the group's of today."""
    if code == UNKNOWN:
        return CodeDiff([], ["These results were adopted or wrapped, so their code is not known."])
    today = versions.today(group)
    if not (today and (old := versions.find(code))):
        return CodeDiff(
            [], [f"The text of version {code} is not to be had: it was not run from this folder."]
        )
    found = compare(old, today, versions.text, code)
    if found.lines:
        return found
    return CodeDiff(
        [], ["The command and the shipped files are the same. A file or setting beyond them differs."]
    )


def other_changes(store: Store, state: Survey, tasks: Sequence[Task]) -> Counter[str]:
    """How these stale events differ apart from their code, and how many in each way."""
    texts: dict[tuple[str, str, str], str] = {}  # so that one record is read for each kind
    counts = Counter[str]()
    for task in tasks:
        for change in state.changes.get(task.id, ()):
            if change.kind != CODE:
                key = (task.series.prefix, change.kind, change.was if change.kind == INPUTS else "")
                if key not in texts:
                    texts[key] = _in_words(store, state, task, change)
                counts[texts[key]] += 1
    return counts


def _in_words(store: Store, state: Survey, task: Task, change: Change) -> str:
    parents = " or ".join(task.group.after)
    if change.kind == INPUTS:
        return f"the input {_changed_inputs(store, state, task)} has changed"
    if change.kind == PARENTS:
        return f"the step {parents}, which they read, is to run again"
    if change.kind == RECORD:
        return "an output was renamed or added, or an input of their own was replaced"
    if change.kind != BASIS:
        return "what they read of another campaign is stale or missing there"
    causes = {
        f"the result of {parents}": parents,
        "what they read of another campaign": task.series.source == "campaign",
        "their entries of the list": task.series.source in ("files", "table"),
        "a file that is transferred to them": task.group.transferred,
        "a value of their sample": task.series.sample and task.series.sample.values,
    }
    return f"{' or '.join(text for text, applies in causes.items() if applies) or 'an input'} has changed"


def _changed_inputs(store: Store, state: Survey, task: Task) -> str:
    today = {name: content or source for name, source, content in state.fingerprints.stamps.of(task)}
    then = {}
    with suppress(BadRecord):
        stamps = read_record(store, History(task.id), state.done[task.id]).stamps
        then = {name: content or source for name, source, content in stamps}
    return ", ".join(name for name in today | then if today.get(name) != then.get(name))
