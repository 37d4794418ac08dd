"""Finds the inputs of a plan's tasks that are only on tape.

A storage that cannot say is asked again, and then reported. It holds up no job, since most files are on disk.
"""

import logging
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple

from srmflow.planning.plan import Plan
from srmflow.storage.faults import StorageError
from srmflow.storage.retry import Patience
from srmflow.storage.store import Store
from srmflow.storage.urls import by_server
from srmflow.tasks.series import Task, group_of
from srmflow.tasks.spec import Group, Spec
from srmflow.tasks.workflow import Workflow

_MAY_HAVE_TAPE = re.compile(r"(srm|x?roots?|davs?|https?)://")
_PATIENCE = 30.0
_log = logging.getLogger(__name__)


class _Need(NamedTuple):
    mirrors: tuple[str, ...]
    is_folder: bool = False


def groups_with_tape(plan: Plan) -> set[str]:
    """The groups whose jobs may read from tape, as far as the campaign alone tells."""
    spec = plan.workflow.spec
    old_results = plan.survey is None or bool(plan.survey.done)
    return {
        group.name
        for group in spec.groups
        if any(map(_MAY_HAVE_TAPE.match, _places(spec, group, old_results)))
    }


def inputs_on_tape(
    store: Store, workflow: Workflow, planned: Collection[str], groups: Collection[str]
) -> dict[str, list[str]]:
    """The URLs to recall, by task. What the `planned` tasks will write themselves is on disk."""
    tasks = [workflow.task(task) for task in planned if group_of(task) in groups]
    needs = {task.id: list(_needs(workflow, task, planned)) for task in tasks}
    sources = list(
        {(path, need.is_folder) for some in needs.values() for need in some for path in need.mirrors}
    )
    files = {source[0]: _files(store, *source) for source in sources}
    offline = _offline(store, {url for urls in files.values() for url in urls})

    @cache
    def to_recall(need: _Need) -> list[str]:
        cold = {path: [url for url in files[path] if url in offline] for path in need.mirrors}
        first = next(filter(None, cold.values()), [])
        return [] if first and any(not cold[path] and store.shows(path) for path in cold) else first

    found = {task: [url for need in some for url in to_recall(need)] for task, some in needs.items()}
    return {task: urls for task, urls in found.items() if urls}


def _places(spec: Spec, group: Group, old_results: bool) -> Iterator[str]:
    if group.after and old_results:
        yield spec.storage
    for sample in spec.samples:
        if sample.group == group.family and sample.source in ("files", "campaign"):
            yield from (spec.storage, *sample.texts())
    for source in (source for item in group.inputs for source in item.sources):
        yield source if "://" in source or source.startswith("/") else spec.storage
        if source.startswith("{"):
            yield from (text for sample in spec.samples for text in sample.texts())


def _needs(workflow: Workflow, task: Task, planned: Collection[str]) -> Iterator[_Need]:
    yield from (_Need(item.sources, item.name.endswith("/")) for item in workflow.inputs(task))
    yield from map(_Need, workflow.listed_mirrors(task))
    for series in workflow.parents(task):
        old = series.only([parent.number for parent in series if parent.id not in planned])
        for output in series.used_by(task.group):
            yield from (
                _Need((path.rstrip("/"),), output.is_tree) for path in workflow.render(old, output.to)
            )


def _files(store: Store, path: str, is_folder: bool) -> Sequence[str]:
    if not _MAY_HAVE_TAPE.match(store.url(path)):
        return []
    with suppress(StorageError):
        return (
            [store.url(store.below(path, name)) for name in store.walk(path)]
            if is_folder
            else [store.url(path)]
        )
    return []


def _offline(store: Store, urls: Iterable[str]) -> set[str]:
    patient, offline = store.waiting(Patience(min(_PATIENCE, store.settings.patience))), set()
    for some in by_server(urls):
        try:
            offline.update(patient.retrying(partial(store.backend(some[0]).offline, some)))
        except StorageError as error:
            _log.warning("Inputs on tape will not be recalled, and their tasks will fail: %s", error.message)
    return offline
