"""One attempt at one task, from the first question to the storage to the commit."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Callable

from srmflow.manifest.commit import Product, commit, settle
from srmflow.manifest.done import Expectation, State
from srmflow.manifest.history import list_history
from srmflow.manifest.names import NONE, RecordName
from srmflow.manifest.record import UNKNOWN, Record, Stamp
from srmflow.storage import urls
from srmflow.storage.redact import redact
from srmflow.storage.store import Store
from srmflow.tasks.spec import Output
from srmflow.tasks.takeover import Claim, release
from srmflow.version import __version__
from srmflow.worker import checkpoint, metrics, outputs
from srmflow.worker.causes import Failure
from srmflow.worker.environment import Launcher
from srmflow.worker.payload import Command, Ending, Execute, execute, in_words
from srmflow.worker.pipes import failing_with_its_pipes
from srmflow.worker.result import Result
from srmflow.worker.stage_in import Download

DONE_ALREADY = "it is done already"


@dataclass(frozen=True)
class StagedTask:
    """A task whose inputs are in its folder."""

    command: Command
    outputs: Sequence[Output]
    expect: Expectation
    validate: Sequence[str] = ()
    staged: Sequence[Download] = ()
    code: str = UNKNOWN
    basis: str = NONE
    seed: int | None = None
    about: Mapping[str, Any] = field(default_factory=dict)
    private: Sequence[Path] = ()
    """The worker's own files in the payload's folder."""
    launcher: Launcher | None = None
    resumable: checkpoint.Resumable | None = None
    metrics_file: str = ""
    batch_metrics: metrics.Metrics | None = None
    """What a merge reports if it writes no such file: the sum over its batches."""
    stamps: tuple[Stamp, ...] = ()
    claims: Sequence[Claim] = ()


@dataclass(frozen=True)
class Attempt:
    """One try at one task, from staging its inputs to its commit."""

    store: Store
    result: Result
    save: Callable[[], None] = lambda: None
    """Called when `result` enters a new phase."""
    execute: Execute = execute

    def can_skip(self, expect: Expectation, vet: Callable[[RecordName], None] = lambda _: None) -> bool:
        """`vet` may refuse the record that makes the task done."""
        history = list_history(self.store, self.result.task)
        if history.excluded:
            self.skip("it is excluded")
        elif (verdict := settle(self.store, history, expect)).state is State.DONE and verdict.name:
            vet(verdict.name)
            self.skip(DONE_ALREADY)
        return self.result.status == "skipped"

    def skip(self, why: str) -> None:
        self.result.status, self.result.message = "skipped", why

    def carry_out(self, work: StagedTask) -> None:
        result, folder = self.result, work.command.folder
        result.bytes_in = sum(copy.size for copy in work.staged)
        before = outputs.stamp(work.outputs, folder)
        result.payload_ran = True
        self._enter("payload")
        run = partial(work.launcher.run, self.execute) if work.launcher else self._execute_plainly
        command = replace(
            work.command,
            results=[out.name for out in work.outputs] + [work.metrics_file],
        )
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
        record = Record(result.task, (), work.code, work.basis, work.seed, stamps=work.stamps)
        record = replace(record, folders=outputs.empty_folders(work.outputs, folder), metrics=_reported(work))
        self._enter("stage-out")
        self._store(work, record, products)

    def _execute_plainly(self, command: Command) -> Ending:
        return self.execute(replace(command, arguments=failing_with_its_pipes(command.arguments)))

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

    def _store(self, work: StagedTask, record: Record, products: Sequence[Product]) -> None:
        result, store = self.result, self.store
        about = {
            **work.about,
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
        result.bytes_out = sum(product.local.stat().st_size for product in products)
        # Waiting for a new proxy or for space is worth as much time as computing the result again.
        seconds = store.settings.patience
        patience = replace(store.patience, seconds=seconds, rescue=min(seconds, result.payload_seconds))
        release(store.waiting(patience), work.claims, result.task)
        won = commit(store.waiting(patience), replace(record, about=about), products, work.expect)
        result.status, result.message = "done", "" if won else "another attempt stored its result first"


def _reported(work: StagedTask) -> metrics.Metrics:
    if work.batch_metrics is not None and not (work.command.folder / work.metrics_file).exists():
        return work.batch_metrics
    return metrics.read(work.command.folder, work.metrics_file) if work.metrics_file else {}
