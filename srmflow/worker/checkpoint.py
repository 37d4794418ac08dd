"""Saves a payload's state on the storage when it asks, and starts it again from there."""

from __future__ import annotations

import json
import os
import shutil
import stat
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from srmflow.manifest import names
from srmflow.storage import transfer
from srmflow.storage.backend import Entry
from srmflow.storage.faults import Fault, StorageError
from srmflow.storage.store import Store
from srmflow.tasks.spec import Checkpoint
from srmflow.worker import archives, checksummed, outputs
from srmflow.worker.causes import Failure
from srmflow.worker.checksummed import ChecksummedFile
from srmflow.worker.payload import Command, Ending, Execute
from srmflow.worker.streams import say

FOLDER = f"{names.ROOT}/_checkpoints"
_UNUSABLE = (Fault.CORRUPT, Fault.ABSENT, Fault.OFFLINE)
_REMOVED = ".srmflow-removed"
"""In a checkpoint: the files that the task was given, and has deleted."""


class Saved(NamedTuple):
    """A checkpoint on the storage."""

    number: int
    """Counts the task's checkpoints from 1, over all its attempts."""
    key: str
    inputs: str
    """The inputs' SHA-256, cut short: Adler-32 cannot tell 0.0121 from 0.0202. Empty in manifest format 2."""
    stored_file: ChecksummedFile


def _locate(task: str, top: str) -> tuple[str, str]:
    """The folder below `top` that a task shares as it does that of its records, and the leaf of its names."""
    folder, leaf = names.locate(task)
    return folder.replace(names.ROOT, top, 1), leaf


def of_all_tasks(store: Store, top: str = FOLDER) -> list[tuple[str, str, Entry]]:
    """The task, path and entry of each file below `top`."""
    found = []
    for path, entry in sorted(store.walk(top).items()):
        folder, _, name = path.rpartition("/")
        found.append(
            (names.task_at(f"{names.ROOT}/{folder}", name.partition("~")[0]), f"{top}/{path}", entry)
        )
    return found


def send(store: Store, task: str, local: Path, *labels: str, top: str = FOLDER) -> ChecksummedFile:
    folder, leaf = _locate(task, top)
    return checksummed.send(store, local, folder, "~".join([leaf, *labels]))


def of_task(store: Store, task: str, top: str = FOLDER) -> list[ChecksummedFile]:
    folder, leaf = _locate(task, top)
    return [one for one in checksummed.listed(store, folder) if one.label.partition("~")[0] == leaf]


def saved(store: Store, task: str) -> list[Saved]:
    """A task's checkpoints, the newest first."""
    labelled = [(one.label.split("~"), one) for one in of_task(store, task)]
    found = [Saved(int(number), key, "".join(inputs), one) for (_, number, key, *inputs), one in labelled]
    return sorted(found, reverse=True)


def forget(store: Store, task: str) -> None:
    """Delete a task's checkpoints. What this misses, `clean` removes."""
    with suppress(StorageError):
        for one in of_task(store, task):
            transfer.discard(store, one.path)


@dataclass
class RequeueTimer:
    """A job's time on one machine, after which it goes back to the queue."""

    seconds: float
    began: float = field(default_factory=time.monotonic)
    has_stored: bool = False
    """A checkpoint or a result was stored."""

    def left(self) -> float:
        return max(0.0, self.began + self.seconds - time.monotonic())


@dataclass(frozen=True)
class Resumable:
    """Runs a task's command from its last checkpoint, and saves the next ones."""

    store: Store
    task: str
    rule: Checkpoint
    key: str
    """A digest of the code, the inputs and the seed. A checkpoint with another is never used."""
    requeue_timer: RequeueTimer

    def run(self, execute: Execute, command: Command, inputs: Sequence[str] = ()) -> Ending:
        """Run the command to its end. A checkpoint from other bytes of the `inputs` is not used.

        The command's results are saved too, or on another machine they would lack their beginning.
        """
        content = checksummed.digest_of("sha256", (command.folder / name for name in sorted(inputs)))[:20]
        wanted = [*self._state(), *command.results, *filter(None, (command.stdout, command.stderr))]
        given = _state_with_link_targets(command.folder, wanted)
        kept = [
            one for one in saved(self.store, self.task) if one.key == self.key and one.inputs in ("", content)
        ]
        last = next((one for one in kept if self._restore(one, command.folder, given)), None)
        number, seconds, peak = last.number if last else 0, 0.0, 0
        command = replace(command, results=wanted, checkpoint_status=self.rule.exit_code)
        while number <= self.rule.limit:
            allowed, stay = (
                (command.max_runtime or self.requeue_timer.seconds) - seconds,
                self.requeue_timer.left(),
            )
            ending = execute(replace(command, max_runtime=min(allowed, stay), resumed=number > 0))
            seconds, peak = seconds + ending.seconds, max(peak, ending.peak_memory)
            asks = ending.status == self.rule.exit_code and not (ending.disk_full or ending.memory_kill)
            if asks:
                number += 1
                now = _state_with_link_targets(command.folder, wanted)
                linked_inputs = set(inputs) - given.keys()  # the next attempt stages them anyway
                changed = [name for name in now if given.get(name) != now[name] and name not in linked_inputs]
                removed = [name for name in sorted(given) if not os.path.lexists(command.folder / name)]
                if new := self._save(command.folder, changed, removed, number, content):
                    for old in set(kept) - {last}:
                        transfer.discard(self.store, old.stored_file.path)
                    kept, last = [*filter(None, [last]), new], new
            if ending.interruption:
                raise ending.interruption
            if (ending.timed_out and stay < allowed) or (asks and not self.requeue_timer.left()):
                raise self._leaving()
            if ending.timed_out or not asks or ending.seconds >= allowed:
                return ending._replace(seconds=seconds, peak_memory=peak, timed_out=ending.timed_out or asks)
        raise Failure("checkpoints", f"the payload asked for over {self.rule.limit:,} checkpoints")

    def _state(self) -> list[str]:
        return [f"{name}/" for name in self.rule.files]  # which also covers a file of that name

    def _leaving(self) -> Failure:
        if self.requeue_timer.has_stored:
            return Failure("interrupted", "requeue_after has passed", "The job goes on from its checkpoint.")
        return Failure(
            "time",
            f"no checkpoint was saved within requeue_after ({self.requeue_timer.seconds:g} s)",
            f"Make the payload exit with status {self.rule.exit_code} sooner, or on SIGTERM.",
        )

    def _restore(self, one: Saved, folder: Path, given: Mapping[str, object]) -> bool:
        with tempfile.TemporaryDirectory(prefix="srmflow-checkpoint-", dir=folder.parent) as name:
            try:
                if whole := one.stored_file.is_whole(self.store):
                    one.stored_file.fetch(self.store, Path(name, "tar"))
                    archives.unpack(Path(name, "tar"), "tar", folder)
                    _remove_again(folder, given)
            except StorageError as error:
                if error.fault not in _UNUSABLE:
                    raise
                whole = False
        say(f"{self.task}: {'going on from' if whole else 'passing over the torn'} checkpoint {one.number}")
        return whole

    def _save(
        self, folder: Path, entries: Sequence[str], removed: Sequence[str], number: int, inputs: str
    ) -> Saved | None:
        """Store a checkpoint. If the storage fails, the payload goes on all the same: its files are here."""
        if not any(outputs.covers(name, entry) for name in self._state() for entry in (*entries, *removed)):
            raise Failure(
                "missing-output",
                f"the payload asked for a checkpoint, but wrote none of {', '.join(self.rule.files)}",
                "Correct `files` in `checkpoint`.",
            )
        with tempfile.TemporaryDirectory(prefix="srmflow-checkpoint-", dir=folder.parent) as name:
            (folder / _REMOVED).write_text(json.dumps(removed))
            archives.pack(folder, [*entries, _REMOVED], Path(name, "tar"), compressed=False)
            (folder / _REMOVED).unlink()
            try:
                stored_file = send(self.store, self.task, Path(name, "tar"), str(number), self.key, inputs)
            except StorageError as error:
                say(f"{self.task}: checkpoint {number} is not saved: {error.message}")
                return None
        self.requeue_timer.has_stored = True
        return Saved(number, self.key, inputs, stored_file)


def _remove_again(folder: Path, given: Mapping[str, object]) -> None:
    for path in (folder / name for name in json.loads((folder / _REMOVED).read_bytes()) if name in given):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
    (folder / _REMOVED).unlink()


def _state_with_link_targets(folder: Path, wanted: Sequence[str]) -> dict[str, object]:
    """The stamps of the wanted files, and of what links among them point to in the task's folder."""
    found = dict(_stamps(folder, wanted))
    targets = (archives.link_target(folder, name) for name in found if (folder / name).is_symlink())
    more = [f"{name}/" for name in targets if name and name != "." and f"{name}/" not in wanted]
    return _state_with_link_targets(folder, [*wanted, *more]) if more else found


def _stamps(folder: Path, wanted: Sequence[str]) -> Iterator[tuple[str, object]]:
    """Each wanted file with what shows a change of it. Links are not followed, and pipes are no state."""
    for above, folders, files in os.walk(folder):
        for path in (Path(above, name) for name in sorted(folders + files)):
            name = path.relative_to(folder).as_posix()
            if any(outputs.covers(one, name) for one in wanted):
                status = path.lstat()
                if stat.S_IFMT(status.st_mode) in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK):
                    yield name, (status.st_ino, status.st_size, status.st_ctime_ns)
