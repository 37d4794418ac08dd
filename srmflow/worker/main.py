"""The worker process: runs its tasks in turn, and always leaves a result file and a documented status."""

from __future__ import annotations

import argparse
import gc
import os
import sys
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from functools import partial
from typing import Callable

from srmflow.errors import SrmflowError, UsageError
from srmflow.manifest.record import BadRecord
from srmflow.storage.faults import StorageError
from srmflow.storage.redact import redact
from srmflow.storage.retry import Patience
from srmflow.storage.store import Store, connect
from srmflow.tasks.ledger import IdentityError
from srmflow.worker import slot, stagger
from srmflow.worker.arguments import parse
from srmflow.worker.attempt import Attempt
from srmflow.worker.causes import CAUSES, Failure, cause_of
from srmflow.worker.result import AttemptResult, machine, write_results
from srmflow.worker.scratch import POSTPONED
from srmflow.worker.signals import Interrupted, ignore_signals, raise_on_signals
from srmflow.worker.streams import say

STAGE_IN_PATIENCE = 120.0
"""Seconds. Before the payload has run, another attempt elsewhere costs little."""
_OWN_FAULT = ("payload", "campaign")
_OF_ERROR = {
    Interrupted: "interrupted",
    IdentityError: "identity",
    UsageError: "usage",
    BadRecord: "manifest",
}

Work = Callable[[Attempt], None]


def main(arguments: Sequence[str] | None = None, program: str = "srmflow-worker") -> int:
    arguments = sys.argv[1:] if arguments is None else list(arguments)
    if arguments == ["slot"]:
        return slot.serve(main)
    options = parse(arguments, program)
    gc.freeze()  # spares the collections at exit a walk through all that was imported
    results: list[AttemptResult] = []
    save = partial(write_results, options.result, results)
    try:
        raise_on_signals()
        _run(options, results, save)
        ignore_signals()
    except (Exception, Interrupted) as error:
        ignore_signals()
        tasks = options.tasks if options.job else [f"events/{options.id}"]
        if not results or (results[-1].status != "running" and len(results) < len(tasks)):
            results.append(
                AttemptResult(tasks[len(results)], options.attempt, host=machine(), started=time.time())
            )
        if results[-1].status == "running":
            _fail(results[-1], error)
            results[-1].ended = time.time()
    save()
    causes = [CAUSES[result.cause] for result in results if result.cause]
    return min(causes, key=lambda cause: cause.permanent).status if causes else 0


def _run(options: argparse.Namespace, results: list[AttemptResult], save: Callable[[], None]) -> None:
    connection, tasks, work = _assignment(options)
    with connection as store:
        if options.job:
            store.clock.sleep(
                stagger.seconds_to_wait(options.place, store.settings.starts_per_second, options.stagger)
            )
        else:
            store.clock.sleep(store.clock.random.uniform(0, options.stagger))
        for task in tasks:
            results.append(AttemptResult(task, options.attempt, host=machine(), started=time.time()))
            _attempt(store, work, results[-1], save)
            if results[-1].cause and CAUSES[results[-1].cause].blame not in _OWN_FAULT:
                break  # the rest of a bundle would meet the same fault


def _assignment(options: argparse.Namespace) -> tuple[AbstractContextManager[Store], Sequence[str], Work]:
    if options.job:
        with suppress(FileNotFoundError):
            postponed = options.job.with_name(POSTPONED).read_text(encoding="utf-8").split()
            options.tasks = [task for task in options.tasks if task not in postponed]
        from srmflow.worker.job import Job

        job = Job(options.job, options.max_runtime, options.requeue_after, bundled=len(options.tasks) > 1)
        if options.trial:
            from srmflow.worker import trial

            return job.workflow.spec.connect(), options.tasks, partial(trial.report, job.workflow)
        return job.workflow.spec.connect(), options.tasks, job.work
    from srmflow.worker import wrap

    root, task = wrap.storage_root(options.storage), wrap.task_id(options.id)
    connection = connect(root, wrap.settings(options), wrap.manifest_root(options.manifest))
    return connection, [task], wrap.work_of(options, root)


def _attempt(store: Store, work: Work, result: AttemptResult, save: Callable[[], None]) -> None:
    def report(error: StorageError, wait: float) -> None:
        result.storage_retries += 1
        say(f"{result.task}: {error.message}; trying again in {wait:.1f} s")

    os.environ.update(SRMFLOW_TASK=result.task, SRMFLOW_ATTEMPT=str(result.attempt))
    patience = Patience(min(STAGE_IN_PATIENCE, store.settings.patience), report=report)
    try:
        save()
        work(Attempt(store.waiting(patience), result, save))
        say(f"{result.task}: {result.status}: {result.message}".removesuffix(": "))
    except (Exception, Interrupted) as error:
        _fail(result, error)
    result.ended = time.time()
    result.transfer_seconds = max(0.0, result.ended - result.started - result.payload_seconds)


def _fail(result: AttemptResult, error: BaseException) -> None:
    result.cause, result.message, result.status = _cause(error), redact(str(error)), "failed"
    if result.cause == "internal":
        import traceback

        result.message = f"{type(error).__name__}: {result.message}"
        say(redact(traceback.format_exc()))
    remedy = error.remedy if isinstance(error, SrmflowError) and error.remedy else CAUSES[result.cause].remedy
    say(f"{result.task}: {result.phase} failed on {result.host}: {result.message}\n{remedy}")


def _cause(error: BaseException) -> str:
    if isinstance(error, Failure):
        return error.cause
    if isinstance(error, (StorageError, OSError)):
        return cause_of(error)
    return next((cause for kind, cause in _OF_ERROR.items() if isinstance(error, kind)), "internal")
