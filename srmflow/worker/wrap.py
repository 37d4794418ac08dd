"""A task that its arguments describe, for people who keep their own submit file."""

from __future__ import annotations

import argparse
import re
import shlex
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from srmflow.errors import UsageError
from srmflow.manifest import names
from srmflow.manifest.clearing import refuse_folders
from srmflow.manifest.done import Expectation, look
from srmflow.manifest.record import Record
from srmflow.storage import urls
from srmflow.storage.settings import Transfer
from srmflow.tasks.paths import check_outputs, make_output, source_path
from srmflow.tasks.spec import EVENTS, Input, Output
from srmflow.worker import wrap_conflicts as conflicts
from srmflow.worker.attempt import Attempt, StagedTask
from srmflow.worker.payload import Command
from srmflow.worker.pipes import failing_with_its_pipes
from srmflow.worker.stage_in import stage_inputs


def work_of(options: argparse.Namespace, root: str) -> Callable[[Attempt], None]:
    """Check the options of `wrap`, and return what makes an attempt at the task that they describe."""
    try:
        validate = failing_with_its_pipes(shlex.split(options.validate))
    except ValueError as error:
        raise UsageError(f"--validate: {error}") from None
    arguments = failing_with_its_pipes(options.command)
    command = Command(arguments, Path.cwd(), {}, options.stdout, options.stderr, options.max_runtime)
    inputs, outputs = _inputs(options.inputs), _outputs(options, root)

    def work(attempt: Attempt) -> None:
        store, expect = attempt.store, Expectation([out.target for out in outputs])
        task, code = attempt.result.task, names.digest(repr(options.command))
        if attempt.can_skip(expect, partial(conflicts.refuse_other_work, store, task, code, inputs)):
            return
        standing = look(store, [out.target for out in outputs if not out.is_tree])
        refuse_folders(store, standing)
        conflicts.refuse_taken_paths(store, task, standing)
        staged = stage_inputs(store, inputs, command.folder)
        basis = names.digest(repr([(copy.name, copy.adler32) for copy in staged]))
        record = Record(task, (), code, basis, options.seed, stamps=conflicts.stamps_of(inputs))
        attempt.carry_out(StagedTask(command, outputs, expect, record, validate, staged, [options.result]))
        if doubtful := [out.to for out in outputs if not _has_number(out.to, options.id)]:
            conflicts.refuse_shared_paths(store, task, doubtful)

    return work


def _has_number(path: str, number: str) -> bool:
    return re.search(rf"(?<!\d)0*{int(number)}(?!\d)", path) is not None


def settings(options: argparse.Namespace) -> Transfer:
    if not options.timeout or options.max_runtime == 0:
        raise UsageError(
            "--timeout and --max-runtime cannot be 0", "Give a time such as 90s, or leave it out."
        )
    return Transfer(
        streams=options.streams,
        timeout=options.timeout,
        patience=options.patience,
        verify=options.verify,
        client=options.client,
    )


def task_id(text: str) -> str:
    if not (text.isascii() and text.isdigit() and len(text) < 19):
        raise UsageError(f"the id {text!r} is not a whole number", "Give one such as 17.")
    return f"{EVENTS}/{int(text)}"


def storage_root(text: str, flag: str = "--storage") -> str:
    if not text.strip():
        raise UsageError(f"{flag} is empty", "Give a URL or a folder.")
    return urls.resolve(text, Path.cwd())


def manifest_root(text: str | None) -> str:
    return "" if text is None else storage_root(text, "--manifest")


def _inputs(pairs: Sequence[str]) -> list[Input]:
    """The inputs of `--in`. A name that is given twice has mirrors."""
    sources: dict[str, list[str]] = {}
    for name, source in (_split("--in", pair) for pair in pairs):
        folder = "/" if source.endswith("/") and not name.endswith("/") else ""
        sources.setdefault(urls.relative_path(name + folder), []).append(source_path(source))
    return [Input(name, tuple(mirrors)) for name, mirrors in sources.items()]


def _outputs(options: argparse.Namespace, root: str) -> list[Output]:
    split = [_split("--out", pair) for pair in options.outputs]
    optional, empty = options.optional, options.allow_empty
    if unknown := {*optional, *empty} - {name for name, _ in split}:
        raise UsageError(
            f"no --out is named {min(unknown)}", "--optional and --allow-empty take an output's name."
        )
    grid = not urls.is_local(root)
    outputs = [make_output(name, to, name in optional, name in empty, grid=grid) for name, to in split]
    check_outputs(outputs)
    for output in outputs:
        if output.is_tree and not _has_number(output.to, options.id):
            raise UsageError(
                f"--out {output.name}: all that is in {output.to} would be moved away, also other ids' files",
                f"Give each id a folder with its number, such as {output.to}{int(options.id)}/.",
            )
    return outputs


def _split(flag: str, pair: str) -> tuple[str, str]:
    name, _, path = pair.partition("=")
    if not name or not path:
        raise UsageError(f"{flag} takes NAME=PATH", f"For example: {flag} result.dat=run1/ev17.dat")
    return name, path
