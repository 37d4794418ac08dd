"""The result file, which tells the submit side what an attempt did. It is rewritten at every phase."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from srmflow.storage.atomic_write import atomic_write

RESULT_FILE = "srmflow-result.json"
_PAGE = 4096
"""Bytes. No kill tears a write that stays within one page."""


@dataclass
class AttemptResult:
    task: str
    attempt: int = 0
    status: str = "running"
    """running (so the worker was killed), done, skipped or failed"""
    phase: str = "stage-in"
    """stage-in, payload, validate, stage-out or scheduler"""
    cause: str = ""
    """A key of `CAUSES`."""
    message: str = ""
    host: str = ""
    exit_code: int | None = None
    signal: int | None = None
    hold_reason: str = ""
    stderr: str = ""
    """The end of the payload's standard error."""
    stdout: str = ""
    """The end of its standard output, if it failed."""
    started: float = 0.0
    ended: float = 0.0
    payload_ran: bool = False
    payload_seconds: float = 0.0
    transfer_seconds: float = 0.0
    peak_memory: int = 0
    bytes_in: int = 0
    bytes_out: int = 0
    storage_retries: int = 0

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> AttemptResult:
        return cls(**{field.name: values[field.name] for field in fields(cls) if field.name in values})


def write_results(path: Path, results: Sequence[AttemptResult]) -> None:
    """Write the file. An error is passed over: a full disk must not turn a stored result into a failure."""
    text = json.dumps({"results": [vars(result) for result in results]}) + "\n"
    with suppress(OSError), path.open("r+b", buffering=0) as file:  # far cheaper than a new file and a rename
        data = text.encode().ljust(os.fstat(file.fileno()).st_size)
        if len(data) <= _PAGE and file.write(data) == len(data):
            return
    try:
        atomic_write(path, text)
    except OSError:
        with suppress(OSError):
            path.write_text(text)  # into the space of the last one


def read_results(path: Path) -> list[AttemptResult]:
    """The results in a file, or none if the worker did not get as far as writing it."""
    try:
        return [AttemptResult.from_json(values) for values in json.loads(path.read_bytes())["results"]]
    except (OSError, ValueError, KeyError, TypeError):
        return []


def machine() -> str:
    """The name that HTCondor matches on. Inside a container, the host name is another."""
    return ad_text("_CONDOR_MACHINE_AD", "Machine") or os.uname().nodename


def ad_text(variable: str, attribute: str) -> str:
    """A value in the ad whose file that variable names, without its quotes. Empty if there is none."""
    with suppress(OSError, KeyError):
        ad = Path(os.environ[variable]).read_text(errors="replace")
        if found := re.search(rf'^{attribute} = "?(.*?)"?$', ad, re.MULTILINE):
            return found[1]
    return ""
