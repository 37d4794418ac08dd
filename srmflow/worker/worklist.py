"""Stages what a task works on, its share of a list and its parents' outputs, and writes `{inputs}`."""

from __future__ import annotations

import csv
import posixpath
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

from srmflow.manifest import names
from srmflow.manifest.record import decode
from srmflow.storage import urls
from srmflow.storage.store import Store
from srmflow.tasks.samples import Feed, Member, RucioFile
from srmflow.tasks.series import Task
from srmflow.tasks.spec import Input
from srmflow.tasks.workflow import Workflow
from srmflow.worker.causes import Failure
from srmflow.worker.parents import FOLDER, Inheritance
from srmflow.worker.replicas import find_replica, stage_replica
from srmflow.worker.stage_in import Download, stage_copies, stage_inputs

INPUT_LIST = "srmflow-inputs.txt"


def stage_worklist(
    store: Store, workflow: Workflow, task: Task, inherited: Inheritance, folder: Path
) -> tuple[list[str], list[Download]]:
    """Stage the files and write the list. Returns the files that it names, and all that were staged.

    An event with both a list and parents finds the list in it. A table's rows are no files.
    """
    group, members = task.group, workflow.listed(task)
    stage = group.stage or bool(members) or bool(group.batch and task.series.level != 1)
    copies = []
    if stage:
        copies = stage_copies(store, inherited.copies, folder)
        for name in inherited.folders:
            (folder / name).mkdir(parents=True, exist_ok=True)
    if members and task.series.source == "table":
        with (folder / INPUT_LIST).open("w", newline="", encoding="utf-8") as file:
            table = csv.DictWriter(file, list(members[0]), lineterminator="\n")
            table.writeheader()
            table.writerows(members)
        return [], copies
    lines = [copy.name if stage else store.url(copy.path) for copy in inherited.copies]
    if members and group.stage:
        listed = _stage_listed(store, workflow, task, folder)
        lines, copies = [copy.name for copy in listed], [*copies, *listed]
    elif files := _rucio_files(task, members):
        lines = store.map(lambda file: find_replica(store, *file), files)
    elif members:
        lines = list(map(store.url, workflow.listed_files(task)))
    if group.after or members:
        (folder / INPUT_LIST).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return lines, copies


def _stage_listed(store: Store, workflow: Workflow, task: Task, folder: Path) -> list[Download]:
    if task.series.source == "campaign":
        entries = enumerate(zip(workflow.listed(task), filter(None, workflow.feeds(task))))
        wanted = [(_place(index, member["name"]), feed) for index, (member, feed) in entries]
        return stage_copies(store, store.map(lambda pair: _as_recorded(store, *pair), wanted), folder)
    if files := _rucio_files(task, workflow.listed(task)):
        places = [_place(index, identity.split(":", 2)[2]) for index, (identity, _) in enumerate(files)]
        return store.map(lambda each: stage_replica(store, *each[0], each[1], folder), zip(files, places))
    inputs = [
        Input(
            _place(index, source if urls.is_local(source) else unquote(urls.split_query(source)[0])),
            (source,),
        )
        for index, source in enumerate(workflow.listed_files(task))
    ]
    return stage_inputs(store, inputs, folder)


def _rucio_files(task: Task, members: Sequence[Member]) -> list[tuple[str, RucioFile]]:
    if not ((sample := task.series.sample) and sample.rucio):
        return []
    return [(member["file"], sample.rucio_files[member["file"]]) for member in members]


def _place(index: int, name: str) -> str:
    return f"{FOLDER}/{index}/{posixpath.basename(name)}"


def _as_recorded(store: Store, name: str, feed: Feed) -> Download:
    """A download that is held against the upstream record, and not against whatever lies there now."""
    data = store.read(feed.record) or b""
    record = decode(names.parse(unquote(posixpath.basename(feed.record))), data, feed.record)
    [file] = (file for file in record.files if file.path == feed.path)
    if store.size(feed.url, expected=True) != file.size:
        raise Failure(
            "missing-input", f"{feed.url} is no longer what its campaign had recorded for this plan"
        )
    return Download(name, feed.url, file.size, file.adler32, file.mode)
