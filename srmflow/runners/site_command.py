"""Runs a scheduler's commands, and finds `command` under [submit], a site's wrapper for them."""

import shlex
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from srmflow.campaign.model import Campaign
from srmflow.errors import SchedulerError, UsageError

Ended = subprocess.CompletedProcess[str]
COMMAND_SECONDS = 120


def run_command(
    command: Sequence[str],
    folder: Path | None,
    variables: Mapping[str, str],
    stdin: str = "",
    seconds: float = COMMAND_SECONDS,
) -> Ended:
    """Run it, whatever its exit status. Raises OSError if it cannot start."""
    how: dict[str, Any] = {"capture_output": True, "encoding": "utf-8", "errors": "replace"}
    try:
        return subprocess.run(command, cwd=folder, env=variables, input=stdin, timeout=seconds, **how)
    except subprocess.TimeoutExpired as error:
        raise SchedulerError(f"{command[0]} did not answer in {seconds:g} s", "Try again later.") from error


def site_command(campaign: Campaign) -> list[str]:
    """The command as words, with its program's full path if this machine has it."""
    try:
        program, *arguments = shlex.split(campaign.submit.command)
    except ValueError as error:
        raise UsageError(
            f"submit.command is no command: {campaign.submit.command!r}", "Correct it."
        ) from error
    if "/" in program:
        program = str(campaign.file.absolute().parent / Path(program).expanduser())
    return [shutil.which(program) or program, *arguments]
