"""One attempt at one task, from the first question to the storage to the commit."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Callable

from srmflow.manifest import names
from srmflow.manifest.commit import commit, settle_surely
from srmflow.manifest.done import Expectation, State
from srmflow.manifest.history import list_history
from srmflow.manifest.names import RecordName
from srmflow.manifest.record import Record, fingerprint_of
from srmflow.storage import transfer, urls
from srmflow.storage.faults import StorageError
from srmflow.storage.redact import redact
from srmflow.storage.retry import Patience
from srmflow.storage.store import Store
from srmflow.tasks.spec import Output
from srmflow.tasks.takeover import Claim, release
from srmflow.version import __version__
from srmflow.worker import checkpoint, metrics, outputs
from srmflow.worker.causes import Failure, cause_of
from srmflow.worker.environment import Launcher
from srmflow.worker.parking import Computed, Parking
from srmflow.worker.payload import Command, Ending, Execute, execute, in_words
from srmflow.worker.result import AttemptResult
from srmflow.worker.stage_in import Download
from srmflow.worker.streams import say

DONE_ALREADY = "it is done already"


@dataclass(frozen=True)
class StagedTask:
    """A task whose inputs are in its folder."""

    command: Command
    outputs: Sequence[Output]
    expect: Expectation
    record: Record
    """What is known of it before the payload runs."""
    validate: Sequence[str] = ()
    staged: Sequence[Download] = ()
    private: Sequence[Path] = ()
    """The worker's own files in the payload's folder."""
    launcher: Launcher | None = None
    resumable: checkpoint.Resumable | None = None
    metrics_file: str = ""
    batch_metrics: metrics.Metrics | None = None
    """What a merge reports if it writes no such file: the sum over its batches."""
    claims: Sequence[Claim] = ()
    parking: Parking | None = None


@dataclass(frozen=True)
class Attempt:
    """One try at one task, from staging its inputs to its commit."""

    store: Store
    result: AttemptResult
    save: Callable[[], None] = lambda: None
    """Called when `result` enters a new phase."""
    execute: Execute = execute

    def can_skip(
        self,
        expect: Expectation,
        vet: Callable[[RecordName], None] = lambda _: None,
        *,
        was_missing: bool = False,
    ) -> bool:
        """Whether the task is done or excluded. `vet` may refuse the record that makes it done."""
        verdict = settle_surely(self.store, self.result.task, expect, was_missing=was_missing)
        if verdict is None:
            self.skip("it is excluded")
        elif verdict.state is State.DONE and verdict.name:
            vet(verdict.name)
            self.skip(DONE_ALREADY)
        return self.result.status == "skipped"

    def skip(self, why: str) -> None:
        self.result.status, self.result.message = "skipped", why

    def carry_out(self, work: StagedTask) -> None:
        """Run the payload and commit its result, or commit the one that an earlier attempt has parked."""
        self.result.bytes_in = sum(copy.size for copy in work.staged)
        if work.parking is None:
            self._commit(work, self._compute(work), self._full_patience())
            return
        key = self._parking_key(work)
        with tempfile.TemporaryDirectory(prefix="srmflow-parked-", dir=work.command.folder.parent) as folder:
            if parked := work.parking.restore(work.record, key, Path(folder)):
                say(f"{self.result.task}: storing the result that was parked")
                self._commit(work, parked, self.store.patience)
                return
        self._commit_or_park(work, self._compute(work), work.parking, key)

    def _compute(self, work: StagedTask) -> Computed:
        result, folder = self.result, work.command.folder
        before = outputs.stamp(work.outputs, folder)
        result.payload_ran = True
        self._enter("payload")
        run = partial(work.launcher.run, self.execute) if work.launcher else self.execute
        command = replace(work.command, results=[out.name for out in work.outputs] + [work.metrics_file])
        if work.resumable:
            inputs = [copy.name for copy in work.staged]
            ending = work.resumable.run(run, command, [*inputs, *filter(None, [command.stdin])])
        else:
            ending = run(command)
        result.payload_seconds, result.peak_memory = ending.seconds, ending.peak_memory
        result.stderr = redact(ending.stderr)
        self._check(ending, work.command, "the payload", "")
        self._enter("validate")
        grid = not urls.is_local(self.store.root)
        try:
            products = outputs.collect(work.outputs, folder, before, work.private, grid=grid)
        except Failure:  # many programs say why they wrote nothing, and exit with 0
            result.stdout = redact(ending.stdout)
            raise
        for product in products:
            outputs.check_address(self.store.url(product.path))
        if work.validate:
            check = replace(work.command, arguments=work.validate, stdin="", stdout="", stderr="")
            self._check(run(check), check, "the validate command", "invalid-output")
            if gone := [product.name for product in products if not product.local.is_file()]:
                raise Failure("invalid-output", f"the validate command removed {gone[0]}")
        folders = outputs.empty_folders(work.outputs, folder)
        record = replace(work.record, folders=folders, metrics=_reported(work), about=self._about(work))
        return Computed(record, products)

    def _enter(self, phase: str) -> None:
        self.result.phase = phase
        self.save()

    def _check(self, ending: Ending, command: Command, who: str, cause: str) -> None:
        # Many programs pass over a failed write, and would leave a cut output that counts as done.
        if ending.status == 0 and not (ending.timed_out or ending.disk_full or ending.memory_kill):
            return
        self.result.stderr = redact(ending.stderr)
        self.result.stdout = redact(ending.stdout)
        if ending.status < 0:
            self.result.signal = -ending.status
        else:
            self.result.exit_code = ending.status
        how = in_words(ending.status)
        if ending.timed_out:
            raise Failure("time", f"{who} ran for more than max_runtime ({command.max_runtime:g} s)")
        if ending.memory_kill:
            raise Failure("memory", f"{who} {how}, and a process of its job was killed for want of memory")
        if ending.disk_full:
            raise Failure("disk", f"{who} {how}, and its disk is full")
        raise Failure(cause or ("signal" if ending.status < 0 else "payload"), f"{who} {how}")

    def _about(self, work: StagedTask) -> dict[str, Any]:
        result, store = self.result, self.store
        return {
            **work.record.about,
            "inputs": [
                {"name": copy.name, "url": store.url(copy.path), "size": copy.size, "adler32": copy.adler32}
                | ({} if urls.is_absolute(copy.path) else {"path": copy.path})
                for copy in work.staged
            ],
            "host": result.host,
            "attempt": result.attempt,
            "started": result.started,
            "ended": store.clock.now(),
            "payload_seconds": result.payload_seconds,
            "peak_memory": result.peak_memory,
            "srmflow": __version__,
        }

    def _full_patience(self) -> Patience:
        """The patience for stage-out. It waits for a proxy or for space as long as the payload took."""
        seconds = self.store.settings.patience
        return replace(self.store.patience, seconds=seconds, rescue=min(seconds, self.result.payload_seconds))

    def _commit(self, work: StagedTask, computed: Computed, patience: Patience) -> None:
        result, store = self.result, self.store.waiting(patience)
        result.bytes_out = sum(product.local.stat().st_size for product in computed.products)
        self._enter("stage-out")
        release(store, work.claims, result.task)
        won = commit(store, *computed, work.expect)
        result.status, result.message = "done", "" if won else "another attempt stored its result first"

    def _commit_or_park(self, work: StagedTask, computed: Computed, parking: Parking, key: str) -> None:
        """Commit with little patience, and else park the result, so that the job need not hold its slot."""
        try:
            self._commit(work, computed, self.store.patience)
            return
        except StorageError as error:
            refusal = error
        try:
            parking.park(computed, key)
        except StorageError as error:
            say(f"{self.result.task}: the fallback does not take the result either: {error.message}")
            self._commit(work, computed, self._full_patience())
            return
        message = f"{refusal.message}; the result is parked at {parking.store.root}"
        raise Failure(cause_of(refusal), message, f"{refusal.remedy} The next attempt stores it.")

    def _parking_key(self, work: StagedTask) -> str:
        """A digest of all that the result depends on. A `redo` changes it too."""
        history = list_history(self.store, self.result.task)
        redone = [name.token for name in history.records if name.token in history.retired - history.torn]
        inputs = [(copy.name, transfer.measure(work.command.folder / copy.name)) for copy in work.staged]
        record, arguments = work.record, work.command.arguments
        made_by = [record.code, record.basis, record.seed, fingerprint_of(record.stamps), arguments]
        return names.digest(json.dumps([made_by, inputs, work.expect.targets, sorted(redone)]))


def _reported(work: StagedTask) -> metrics.Metrics:
    if work.batch_metrics is not None and not (work.command.folder / work.metrics_file).exists():
        return work.batch_metrics
    return metrics.read(work.command.folder, work.metrics_file) if work.metrics_file else {}
