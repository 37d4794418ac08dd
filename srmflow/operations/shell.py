"""`shell`: one task's folder on this machine, for the user to work in."""

import shlex
import tempfile
from collections.abc import Sequence
from pathlib import Path

from srmflow.campaign.model import Campaign
from srmflow.campaign.state_folder import make_state_folder
from srmflow.errors import UsageError
from srmflow.operations.base import Context
from srmflow.planning.access import opened
from srmflow.planning.selection import select_one
from srmflow.render.text import some
from srmflow.runners.local import interactive
from srmflow.worker.attempt import StagedTask
from srmflow.worker.causes import Failure


def shell(context: Context, task: str, command: Sequence[str], *, folder: Path | None = None) -> int:
    """Returns the exit status of `command`, or of the user's shell if there is none."""
    campaign = context.runnable()
    try:
        with opened(campaign) as (store, workflow):
            chosen = select_one(workflow.series, task)
            home = _new_home(campaign, chosen.id, folder)
            work = interactive.stage(campaign, store, workflow, chosen, home)
        context.tell(_welcome(chosen.id, work, is_shell=not command))
        try:
            return interactive.enter(work, command)
        finally:
            context.tell(_farewell(work.command.folder, home))
    except Failure as failure:
        raise UsageError(failure.message, failure.remedy) from None


def _new_home(campaign: Campaign, task: str, below: Path | None) -> Path:
    try:
        below = below or make_state_folder(campaign) / "shell"
        below.mkdir(parents=True, exist_ok=True)
        return Path(tempfile.mkdtemp(prefix=f"{task.replace('/', '-')[:80]}-", dir=below)).absolute()
    except OSError as error:
        raise UsageError(f"cannot make a folder for {task}: {error}", "Name another with --folder.") from None


def _welcome(task: str, work: StagedTask, *, is_shell: bool) -> str:
    seed = "" if work.record.seed is None else f", with the seed {work.record.seed}"
    lines = [f"{task} is staged{seed}. Its command is:", f"  {shlex.join(work.command.arguments)}"]
    if is_shell:
        lines.append(f"Run it with ./{interactive.SCRIPT}, or press the up arrow. Leave with `exit`.")
    return "\n".join(lines)


def _farewell(folder: Path, home: Path) -> str:
    cores = sorted(path.name for path in folder.glob("core*") if interactive.is_core_file(path))
    lines = [f"Nothing was stored. The task's folder is kept: {folder}"]
    if cores:
        lines.append(f"It has the core file {some(cores)}.")
    elif elsewhere := interactive.where_core_files_go():
        lines.append(f"This machine sends core files to {elsewhere}. To catch a crash here, use gdb.")
    return "\n".join([*lines, f"Delete it with: rm -r {shlex.quote(str(home))}"])
