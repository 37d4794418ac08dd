"""Makes a task's folder look like the scratch folder that HTCondor would give the payload itself."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from srmflow.worker.causes import Failure
from srmflow.worker.payload import Command
from srmflow.worker.result import RESULT_FILE, ad_text

JOB_FILE = "job.json"
POSTPONED = "srmflow-postponed"
"""Beside the job file: tasks that have gained parents since, and that a later round will run."""
_SCRATCH = "_CONDOR_SCRATCH_DIR"
_MAY_BE_SCRATCH = ("_CONDOR_JOB_IWD", "TMPDIR", "TMP", "TEMP", "HOME")
_ADS = (".job.ad", ".machine.ad")
_OF_THE_JOB = (*_ADS, "tmp", "var")


def delivery_file(group: str) -> str:
    return f"srmflow-delivery-{group}.json"


@dataclass(frozen=True)
class Delivery:
    """What submit commands promise the payload, but HTCondor cannot bring through DAGMan, or under `run`."""

    inherited: Mapping[str, str] = field(default_factory=dict)
    """By `getenv`, from the shell that planned."""
    hidden: Sequence[str] = ()
    """Variables of the worker that a job would not have."""
    variables: Sequence[Mapping[str, str]] = ({},)
    """`environment` for each attempt, with placeholders."""
    files: Sequence[str] = ()
    """`transfer_input_files`"""
    stdin: str = ""
    """`input`, by its name in the task's folder."""

    @classmethod
    def load(cls, file: Path) -> Delivery:
        return cls(**json.loads(file.read_bytes())) if file.exists() else cls()

    def deliver(
        self, command: Command, attempt: int, fields: Mapping[str, object], *, copies: bool = False
    ) -> Command:
        """Put the files into the command's folder, and return it with its variables and standard input.

        Without `copies`, what HTCondor has brought is linked. What the payload writes through a link would
        escape its checkpoints, and reach the next task of its bundle.
        """
        folder, own = command.folder, self.variables[min(attempt, len(self.variables) - 1)]
        if _in_pool():
            _add_scratch_files(folder, copies=copies)
        for source in (file.format_map(fields) for file in self.files):
            if not os.path.exists(source):
                raise Failure("missing-input", f"{source} of `transfer_input_files` does not exist")
            _copy(source, folder / os.path.basename(source))  # with a final slash, the folder's contents
        moved = [name for name in _MAY_BE_SCRATCH if os.environ.get(name) == os.environ.get(_SCRATCH, 0)]
        environment = {
            **dict.fromkeys(self.hidden),
            **dict.fromkeys([_SCRATCH, *moved], str(folder)),
            **self.inherited,
            **{name: text.format_map(fields) for name, text in own.items()},
            **command.environment,
        }
        stdin = folder / self.stdin.format_map(fields)
        return replace(command, environment=environment, stdin=str(stdin) if stdin.is_file() else "")


def _add_scratch_files(folder: Path, *, copies: bool) -> None:
    proxy = os.path.basename(os.environ.get("X509_USER_PROXY", ""))  # HTCondor renews it in place
    for entry in Path.cwd().iterdir():
        ours = entry.name.startswith((".", "srmflow-", "_condor_", "condor_exec")) or entry.name == JOB_FILE
        if (entry.name in _ADS or not ours) and not os.path.lexists(folder / entry.name):
            if copies and entry.name not in (*_OF_THE_JOB, proxy):
                _copy(entry, folder / entry.name)
            else:
                (folder / entry.name).symlink_to(entry)


def _copy(source: str | Path, target: Path) -> None:
    if os.path.isdir(source):
        shutil.copytree(source, target, dirs_exist_ok=True)
    elif not target.exists():
        shutil.copy(source, target)


def hand_back(folder: Path) -> None:
    """Put what `transfer_output_files` names where HTCondor looks for it."""
    listed = ad_text("_CONDOR_JOB_AD", "TransferOutput") if _in_pool() else ""
    for name in {name.strip().rstrip("/") for name in listed.split(",")} - {"", RESULT_FILE}:
        if (folder / name).exists() and not os.path.lexists(name):
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).rename(name)


def _in_pool() -> bool:
    return os.path.realpath(os.environ.get(_SCRATCH) or os.devnull) == os.getcwd()
