"""Stages one task as a worker would, and starts the user's own command or shell in its environment."""

import os
import resource
import shlex
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from srmflow.campaign.image_pins import require_pinned
from srmflow.campaign.model import Campaign
from srmflow.runners.delivery import without_pool, write_delivery
from srmflow.runners.new_folder import snapshot
from srmflow.runners.submit_commands import commands_of_groups
from srmflow.storage.store import Store
from srmflow.tasks.series import Task
from srmflow.tasks.workflow import Workflow
from srmflow.worker.attempt import StagedTask
from srmflow.worker.job import JOB_FILE, Job, ship_folder
from srmflow.worker.job_file import JobFile
from srmflow.worker.payload import Command, Ending, cannot_start
from srmflow.worker.pipes import failing_with_its_pipes
from srmflow.worker.signals import handled
from srmflow.worker.software import Installer

SCRIPT = "srmflow-command"
"""In the task's folder: it runs the task's command."""
_OF_THE_TERMINAL = ("TERM", "DISPLAY", "XAUTHORITY")
_CORE_PATTERN = Path("/proc/sys/kernel/core_pattern")
_ELF_CORE = (b"\x7fELF", b"\4\0")
# The user's own start-up files would change the environment. An image may have no bash.
_ANY_SHELL = 'command -v bash >/dev/null && exec bash --rcfile "$1"; PS1="$SRMFLOW_TASK\\$ " exec sh'


def stage(campaign: Campaign, store: Store, workflow: Workflow, task: Task, home: Path) -> StagedTask:
    """Stage the task's folder and its software under `home`, which is removed if that fails."""
    key = task.group.key
    try:
        require_pinned(task.group.environment.container)
        commands = commands_of_groups(campaign, workflow, [key])[key]
        with tempfile.TemporaryDirectory(dir=home) as name:
            plan_folder = Path(name)
            (plan_folder / JOB_FILE).write_text(JobFile(workflow, claims={}).text())
            snapshot(campaign, key, plan_folder / ship_folder(key))
            write_delivery(plan_folder, key, without_pool(task.group, commands, retries=0))
            job = Job(plan_folder / JOB_FILE, installer=Installer(home, from_sources=True))
            work = job.stage(store, task.id, home / "task")
    except BaseException:
        shutil.rmtree(home, ignore_errors=True)
        raise
    variables = {**work.command.environment, "SRMFLOW_TASK": task.id, "SRMFLOW_ATTEMPT": "0"}
    variables |= {name: os.environ[name] for name in _OF_THE_TERMINAL if name in os.environ}
    assert work.launcher
    command = replace(
        work.command, arguments=work.launcher.located(work.command.arguments), environment=variables
    )
    _write_script(command, in_bash=work.launcher.needs_bash)
    return replace(work, command=command)


def enter(work: StagedTask, arguments: Sequence[str]) -> int:
    """Run these, or else a shell, at the user's terminal. The status is as a shell reports it."""
    assert work.launcher
    if not arguments:
        start_up = work.launcher.home / "bashrc"
        start_up.write_text(f"PS1='$SRMFLOW_TASK\\$ '; unset HISTFILE; history -s ./{SCRIPT}\n")
        shell = "bash" if work.launcher.needs_bash else "sh"
        arguments = [shell, "-c", _ANY_SHELL, shell, str(start_up)]
    launcher = replace(work.launcher, exports_functions=True)
    status = launcher.run(_at_the_terminal, replace(work.command, arguments=arguments)).status
    return 128 - status if status < 0 else status


def is_core_file(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(18)
    return (head[:4], head[16:]) == _ELF_CORE


def where_core_files_go() -> str:
    """A folder, or a program such as systemd-coredump. Empty if they stay where the crash was."""
    pattern = _CORE_PATTERN.read_text() if _CORE_PATTERN.exists() else ""
    return pattern.lstrip("| ").split()[0] if pattern.startswith(("|", "/")) else ""


def _write_script(command: Command, *, in_bash: bool) -> None:
    """Write `SCRIPT`, with the redirections that the worker would make."""
    line = shlex.join(failing_with_its_pipes(command.arguments))
    if command.stdin:
        line += f" <{shlex.quote(command.stdin)}"
    if command.stdout:
        line += f" >{shlex.quote(command.stdout)}"
    if command.stderr:
        line += " 2>&1" if command.stderr == command.stdout else f" 2>{shlex.quote(command.stderr)}"
    for log in filter(None, (command.stdout, command.stderr)):
        (command.folder / log).parent.mkdir(parents=True, exist_ok=True)
    script = command.folder / SCRIPT
    script.write_bytes(os.fsencode(f"#!/bin/{'bash' if in_bash else 'sh'}\n{line}\n"))
    script.chmod(0o755)


def _at_the_terminal(command: Command) -> Ending:
    """Run the command so that a crash leaves a core file, and Ctrl-C reaches only it."""
    limits = resource.getrlimit(resource.RLIMIT_CORE)
    resource.setrlimit(resource.RLIMIT_CORE, (limits[1], limits[1]))
    try:
        with handled((signal.SIGINT, signal.SIGQUIT), lambda _: None):
            ended = subprocess.run(command.arguments, cwd=command.folder, env=command.variables())
        return Ending(ended.returncode)
    except OSError as error:
        raise cannot_start(command, error) from None
    finally:
        resource.setrlimit(resource.RLIMIT_CORE, limits)
