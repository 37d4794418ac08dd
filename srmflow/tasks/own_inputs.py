"""Notices that an input which only one task reads was replaced, as far as its size in a listing tells.

Shared inputs count by content (`stamps`). For these, that would take a question to the storage for each task.
"""

from __future__ import annotations

import posixpath
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from urllib.parse import urlsplit

from srmflow.manifest import names
from srmflow.storage.faults import StorageError
from srmflow.storage.store import Store
from srmflow.tasks.listings import BY_NAME, BY_NAME_IN_PART, ENTRIES_PER_STAT
from srmflow.tasks.series import Series, Task
from srmflow.tasks.survey import Survey
from srmflow.tasks.workflow import Workflow


def _sources(workflow: Workflow, task: Task) -> dict[str, Sequence[str]]:
    """The mirrors of each such file: by its name, or for an entry of a list by its position."""
    pairs = zip(task.group.inputs, workflow.inputs(task))
    found: dict[str, Sequence[str]] = {
        item.name: item.sources
        for declared, item in pairs
        if not (item.name.endswith("/") or workflow.is_shared(task.series, declared))
    }
    if _stages_a_list(task.series):
        found.update({f"/{at}": (path,) for at, path in enumerate(workflow.listed_files(task))})
    return found


def _stages_a_list(series: Series) -> bool:
    return series.group.is_events and series.group.stage and series.source == "files"


def own_sizes(workflow: Workflow, task: Task, staged: Mapping[str, int]) -> dict[str, int]:
    """The sizes of a task's own inputs, for its record. `staged` has each file's size by its source."""
    sources = _sources(workflow, task)
    return {name: staged[path] for name in sources for path in reversed(sources[name]) if path in staged}


def replaced_inputs(store: Store, state: Survey) -> dict[str, str]:
    """The done tasks that read a file which has another size now, each with the digest of today's sizes.

    A file that is gone is taken as unchanged.
    """
    workflow, wanted = state.workflow, {}
    for series in workflow.series:
        if _stages_a_list(series) or not all(workflow.is_shared(series, one) for one in series.group.inputs):
            for task in series:
                if task.id in state.done and (then := state.done[task.id].sizes) not in ("", names.NONE):
                    wanted[task.id] = then, {name: one[0] for name, one in _sources(workflow, task).items()}
    sizes = _sizes(store, {path for _, paths in wanted.values() for path in paths.values()})
    now = {
        name: names.digest_of_pairs((one, sizes[path]) for one, path in paths.items())
        for name, (_, paths) in wanted.items()
        if paths and all(path in sizes for path in paths.values())
    }
    return {name: digest for name, digest in now.items() if digest != wanted[name][0]}


def _sizes(store: Store, paths: set[str]) -> dict[str, int]:
    """The sizes that a few calls can tell. No other server is asked, since a plan must not depend on one."""
    folders: dict[str, list[str]] = {}
    for path in paths:
        folders.setdefault(posixpath.dirname(path), []).append(path)
    ours = [folder for folder in folders if _server(store.url(folders[folder][0])) == _server(store.root)]
    ours.sort(key=lambda folder: (-len(folders[folder]), folder))
    hasty, found = store.waiting(replace(store.patience, seconds=0)), {}

    def look(folder: str) -> None:
        with suppress(StorageError):
            if len(some := folders[folder]) > BY_NAME:
                found.update(hasty.sizes_in(folder, some))
            else:
                found.update({path: size for path in some if (size := hasty.size(path)) is not None})

    store.map(look, ours[: max(BY_NAME_IN_PART, len(paths) // ENTRIES_PER_STAT)])
    return {path: size for path, size in found.items() if size >= 0}


def _server(url: str) -> tuple[str, str]:
    return urlsplit(url)[:2] if "://" in url else ("", "")
