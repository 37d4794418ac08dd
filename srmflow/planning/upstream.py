"""Follows another campaign's finished outputs, for a sample that has them as its files."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from srmflow.errors import SrmflowError, UsageError
from srmflow.manifest import names
from srmflow.manifest.done import location
from srmflow.manifest.history import History, read_record
from srmflow.planning.selection import select
from srmflow.storage.store import Store
from srmflow.tasks.fingerprints import identity
from srmflow.tasks.mixtures import is_mixture
from srmflow.tasks.samples import Feed, Member, Sample, feed_key
from srmflow.tasks.series import Task
from srmflow.tasks.spec import Output
from srmflow.tasks.survey import Survey
from srmflow.worker.outputs import local_name


def follow(sample: Sample, known: Sequence[Sequence[Member]], store: Store, state: Survey) -> Sample:
    """The sample with the upstream campaign's files as its members. `known` are its events so far.

    An entry stays while its task is unfinished or its file is gone, so that no event changes its files.
    """
    assert sample.upstream
    if known and not state.has_records:
        raise SrmflowError(
            f"{sample.table}.files: {store.url(names.ROOT)} has no records any more",
            "Point at the place where that campaign's results are now. If they are gone, "
            "`status`, `fetch` and `copy` still work with --storage URL.",
        )
    patterns, globs, workflow = sample.upstream.tasks, sample.upstream.names, state.workflow
    chosen = select(workflow.series, patterns) if patterns and len(workflow) else workflow
    tasks = [task for task in chosen if not task.series.level and task.id not in state.excluded]
    stale = set(state.stale)
    recorded = [task for task in tasks if task.id in state.done or task.id in state.files.lost]
    offered = store.map(lambda task: list(_feeds(store, state, task, task.id in stale)), recorded)
    found = [(member, feed) for some in offered for member, feed in some]
    wanted = [(member, feed) for member, feed in found if _matches(globs, member["name"], feed.path)]
    if (
        found
        and not wanted
        and not any(_may_match(globs, state, task) for task in tasks if task.id not in state.done)
    ):
        have = ", ".join(list(dict.fromkeys(member["name"] for member, _ in found))[:5])
        raise UsageError(f"no output matches {' or '.join(globs)}", f"These tasks have {have}.")
    feeds = {feed_key(member): feed for member, feed in wanted}
    if is_mixture(state, (member["task"] for member, feed in wanted if feed.stale)):
        feeds = {key: feed._replace(mixed=feed.stale) for key, feed in feeds.items()}
    members = {feed_key(member): member for member, feed in wanted if not feed.absent}
    waiting = {task.id for task in tasks if task.id in state.unfinished and task.id not in state.files.lost}
    for member in (member for chunk in known for member in chunk):
        if member["task"] in waiting or feed_key(member) in feeds:
            members[feed_key(member)] = member
    return replace(sample, members=tuple(members.values()), feeds=feeds)


def _matches(globs: Collection[str], *spellings: str) -> bool:
    return not globs or any(fnmatchcase(text, glob) for text in spellings for glob in globs)


def _may_match(globs: Collection[str], state: Survey, task: Task) -> bool:
    """Whether an unfinished task may write a matching file. Any folder or pattern may."""
    targets = state.workflow.targets(task)
    return any(path.endswith("/") or _matches(globs, name, path) for path, _, name in targets)


def _feeds(store: Store, state: Survey, task: Task, stale: bool) -> Iterator[tuple[Member, Feed]]:
    """The files of an upstream task. Its record is read only if the campaign cannot tell them."""
    history, name = History(task.id), state.files.lost.get(task.id) or state.done[task.id]
    fields, in_place = state.workflow.fields(task), task.id in state.files.in_place
    outputs = [output.filled(fields) for output in task.series.outputs]
    plain = not in_place and not any(output.is_tree or output.optional for output in outputs)
    files = () if plain else read_record(store, history, name).files

    def places(output: Output) -> list[tuple[str | None, str, str]]:
        if plain:
            return [(output.name, output.to, output.to)]
        held = (file for file in files if output.target.holds(file.path))
        return [
            (local_name(output, one.path), one.path, location(store, one, in_place=in_place)) for one in held
        ]

    for output in outputs:
        dropped = names.key(output.to) in state.files.dropped.get(task.id, ())
        absent = "lost" if task.id in state.files.lost else "deleted" if dropped else ""
        about = (store.url(history.path(name)), identity(name, [output.to]), stale, absent)
        for local, path, place in places(output):
            if local:
                yield {"task": task.id, "name": local}, Feed(store.url(place), path, *about)
