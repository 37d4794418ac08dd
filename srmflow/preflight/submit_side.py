"""What is known to go wrong with the campaign's scripts."""

import os
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from srmflow.campaign.model import Campaign
from srmflow.campaign.shipping import files_of
from srmflow.worker.outcome import CheckResult

_NAMED = 5


def scripts(campaign: Campaign) -> list[CheckResult]:
    """Warnings of shipped scripts with Windows line ends, a byte order mark or no executable bit."""
    found: dict[Path, CheckResult] = {}
    for group in campaign.spec.groups:
        commands = (group.command, group.validate, group.merge)
        interpreted = {os.path.normpath(word) for command in commands for word in command[1:]}
        for name, path in files_of(campaign.policies[group.key].ship):
            if outcome := _script(path, name in interpreted):
                found[path] = outcome
    outcomes = list(found.values())
    if len(outcomes) > _NAMED:
        more = f"{len(outcomes) - _NAMED:,} more shipped scripts have such faults"
        outcomes[_NAMED:] = [CheckResult("scripts", "warning", more)]
    return outcomes


def _script(path: Path, interpreted: bool) -> CheckResult | None:
    with path.open("rb") as file:
        line = file.readline(4096)
    is_shell, has_shebang = path.suffix in (".sh", ".bash", ".csh"), line.startswith(b"#!")
    is_program = has_shebang and not interpreted
    convert = f"Run `dos2unix {shlex.quote(str(path))}`."
    if line.startswith(b"\xef\xbb\xbf#!") and (is_shell or not interpreted):
        return CheckResult("scripts", "warning", f"{path} has a byte order mark before its #!", convert)
    if line.endswith(b"\r\n") and (is_shell or is_program):
        return CheckResult("scripts", "warning", f"{path} has Windows (CRLF) line ends", convert)
    if is_program and not os.access(path, os.X_OK):
        remedy = f"If a job starts it, run `chmod +x {shlex.quote(str(path))}`."
        return CheckResult("scripts", "warning", f"{path} has no executable bit", remedy)
    return None


def on_end(campaign: Campaign) -> Iterator[CheckResult]:
    for program in map(str, (campaign.submit.on_end or ())[:1]):
        if not shutil.which(campaign.file.absolute().parent / program if "/" in program else program):
            message = f"`on_end` names {program}, which is no program here"
            yield CheckResult("scheduler", "warning", message, "Check its path and its executable bit.")
