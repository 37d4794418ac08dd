"""Under `wrap` no planner sees all the tasks, so each job checks that it contradicts no record."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from srmflow.errors import UsageError
from srmflow.manifest import names
from srmflow.manifest.formats import format_of
from srmflow.manifest.history import History, by_leaf, history_of, list_history, read_record
from srmflow.manifest.listing import list_folder
from srmflow.manifest.markers import retire
from srmflow.manifest.names import RecordName
from srmflow.manifest.record import Stamp, fingerprint_of
from srmflow.storage.store import Store
from srmflow.tasks.spec import Input
from srmflow.tasks.takeover import find_claims

_OWN_PATHS = "Give each id paths of its own, such as with $(Process) in them."


def stamps_of(inputs: Sequence[Input]) -> tuple[Stamp, ...]:
    return tuple(Stamp(item.name, item.sources[0], None) for item in inputs)


def refuse_other_work(store: Store, task: str, code: str, inputs: Sequence[Input], name: RecordName) -> None:
    """Refuse to skip a task whose record `name` was made by another command or from other inputs."""
    is_alike = (name.code, name.inputs) == (code, fingerprint_of(stamps_of(inputs)))
    if is_alike or name.is_adopted or not format_of(name).checks_wrap:
        return
    record = read_record(store, History(task), name)
    then = {stamp.name: stamp.source for stamp in record.stamps}
    same_inputs = len(then) == len(inputs) and all(then.get(item.name) in item.sources for item in inputs)
    by_campaign = "values" in record.about
    if not by_campaign and (name.code != code or not same_inputs):
        raise UsageError(
            f"{task} is done, but {'from other inputs' if name.code == code else 'by another command'}",
            f"To replace its result, first run `srmflow redo {task} --storage {store.root}`. "
            "To keep both, use another --id.",
        )


def refuse_taken_paths(store: Store, task: str, standing: Mapping[str, int]) -> None:
    """Refuse if another task has recorded one of the files `standing` at this one's paths."""
    for claim in find_claims(store, {task: standing}).get(task, ()):
        raise UsageError(f"{claim.paths[0]} holds the result of {claim.task}", _OWN_PATHS)


def refuse_shared_paths(store: Store, task: str, paths: Sequence[str]) -> None:
    """After the commit: if an id that ran at the same time wrote one of the paths, retire both."""
    folder, own = names.locate(task)
    keys = set(map(names.key, paths))
    for leaf, entries in by_leaf(list_folder(store, folder)).items():
        rival = history_of(names.task_at(folder, leaf), entries)
        for name in rival.live:
            if leaf == own or keys.isdisjoint(name.parts() or ()):
                continue
            if shared := {file.path for file in rival.kept(name, read_record(store, rival, name))} & {*paths}:
                for history in (rival, list_history(store, task)):
                    retire(store, history, "two ids wrote one path")
                raise UsageError(f"{rival.task} has written {min(shared)} too", _OWN_PATHS)
