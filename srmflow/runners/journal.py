"""The journal of a plan: every attempt that ended.

Each line of the journal is one job's `{"results": [...]}`, as in a worker's result file. Writers append a
line with a single write, so that they need no lock.
"""

import json
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from srmflow.worker.causes import CAUSES
from srmflow.worker.result import AttemptResult

JOURNAL = "attempts.jsonl"


def completed(
    reported: Sequence[AttemptResult], status: int, unreported: Callable[[], AttemptResult]
) -> list[AttemptResult]:
    """What a worker reported, with the failure that it could not. `status` may be minus a signal."""
    results = list(reported)
    if status and not any(result.status in ("failed", "running") for result in results):
        results.append(unreported())
    for result in results:
        if result.status == "running":
            result.status, result.ended = "failed", time.time()
            result.cause, result.message = "internal", f"the worker itself ended with status {status}"
            if status < 0:
                result.cause, result.signal = "signal", -status
                result.message = f"the worker itself was killed by signal {-status}"
            elif status == CAUSES["python"].status:
                result.cause, result.message = "python", "the machine has no Python 3.9 or later"
    return results


def append(plan_folder: Path, results: Sequence[AttemptResult]) -> None:
    line = json.dumps({"results": [vars(result) for result in results]}) + "\n"
    with (plan_folder / JOURNAL).open("ab", buffering=0) as journal:
        journal.write(line.encode())


def read_journal(plan_folder: Path, last_bytes: int | None = None) -> list[AttemptResult]:
    """The attempts of one plan, or those at the end of its journal."""
    try:
        with (plan_folder / JOURNAL).open("rb") as journal:
            if last_bytes is not None:
                journal.seek(max(0, os.fstat(journal.fileno()).st_size - last_bytes))
            return [result for line in journal for result in _parse(line)]
    except FileNotFoundError:
        return []


def first_of_job(plan_folder: Path, attempt: AttemptResult) -> str:
    """The task that names the job which made an attempt: the first of its bundle."""
    with suppress(FileNotFoundError), (plan_folder / JOURNAL).open("rb") as journal:
        for results in (list(_parse(line)) for line in journal if json.dumps(attempt.task).encode() in line):
            if attempt in results:
                return results[0].task
    return attempt.task


def _parse(line: bytes) -> Iterator[AttemptResult]:
    """The results in a line. One that a full disk or a kill has torn holds none."""
    with suppress(ValueError, KeyError, TypeError):
        yield from map(AttemptResult.from_json, json.loads(line)["results"])
