"""After an edit, a task may write to a path that another task's record names.

Sizes could not tell the new file from the old, so that record is marked before the file is replaced.
"""

from __future__ import annotations

from collections.abc import Collection, Container, Mapping, Sequence
from typing import NamedTuple

from srmflow.manifest import names
from srmflow.manifest.history import History, list_all, read_record
from srmflow.manifest.markers import mark_taken
from srmflow.manifest.names import RecordName
from srmflow.manifest.record import BadRecord
from srmflow.storage.store import Store


class Claim(NamedTuple):
    """The outputs of another task's record that are about to be replaced."""

    task: str
    token: str
    paths: Sequence[str]


def find_claims(
    store: Store, in_the_way: Mapping[str, Collection[str]], settled: Container[str] = ()
) -> dict[str, list[Claim]]:
    """For each task, who else has recorded the files in its way.

    A name of format 1 does not show its paths. So those records are read, unless their tasks are `settled`.
    """
    writers = {path: task for task, paths in in_the_way.items() for path in paths}
    by_key: dict[str, set[str]] = {}
    for path, task in writers.items():
        for holder in names.holders(path):
            by_key.setdefault(names.key(holder), set()).add(task)

    def is_suspect(history: History, name: RecordName) -> bool:
        if (parts := name.parts()) is None:
            return history.task not in settled and in_the_way.keys() != {history.task}
        return any(task != history.task for key in parts for task in by_key.get(key, ()))

    def claims_of(history: History, name: RecordName) -> list[tuple[str, Claim]]:
        try:
            record = read_record(store, history, name)
        except BadRecord:
            return []
        taken: dict[str, set[str]] = {}
        for file in history.kept(name, record):
            if (task := writers.get(file.path, history.task)) != history.task:
                holding = (target.path for target in record.targets if target.holds(file.path))
                taken.setdefault(task, set()).update(holding)
        return [(task, Claim(history.task, name.token, sorted(paths))) for task, paths in taken.items()]

    histories = list_all(store) if writers else []
    suspects = [
        (history, name) for history in histories for name in history.live if is_suspect(history, name)
    ]
    found: dict[str, list[Claim]] = {}
    for some in store.map(lambda pair: claims_of(*pair), suspects):
        for task, claim in some:
            found.setdefault(task, []).append(claim)
    return found


def release(store: Store, claims: Sequence[Claim], to: str) -> None:
    store.map(lambda claim: mark_taken(store, *claim, by=to), claims)
