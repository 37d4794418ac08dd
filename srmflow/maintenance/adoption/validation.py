"""Runs the campaign's `validate` command on old files, in a folder like the job's."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from srmflow.campaign.model import Campaign, Policy
from srmflow.errors import UsageError
from srmflow.maintenance.adoption.candidates import Candidate
from srmflow.runners.new_folder import snapshot
from srmflow.storage.redact import redact
from srmflow.storage.store import Store
from srmflow.tasks.series import Task
from srmflow.tasks.spec import Input
from srmflow.tasks.workflow import Workflow, placeholders
from srmflow.worker.causes import Failure
from srmflow.worker.environment import Launcher
from srmflow.worker.payload import Command, Ending, in_words
from srmflow.worker.software import Installer
from srmflow.worker.stage_in import Download, stage_copies, stage_inputs

_TRUST = "or vouch for the files yourself with --trust"


class Invalid(Exception):
    """The validate command refused an event."""


@dataclass(frozen=True)
class Validator:
    store: Store
    workflow: Workflow
    scratch: Path
    """Has a folder for each group, with the shipped files and the inputs that all its events share."""
    policies: Mapping[str, Policy]
    installer: Installer

    def checksums(self, candidate: Candidate) -> list[str]:
        """Validate an event's files, and return the checksums of those very bytes. Raises `Invalid`."""
        task, files, _ = candidate
        with tempfile.TemporaryDirectory(dir=self.scratch, ignore_cleanup_errors=True) as name:
            folder = Path(name)
            shutil.copytree(self.scratch / task.group.key, folder, copy_function=os.link, dirs_exist_ok=True)
            stage_inputs(self.store, _inputs(self.workflow, task, shared=False), folder)
            copies = stage_copies(self.store, [Download(*file) for file in files], folder)
            self._run(task, folder)
        return [str(copy.adler32) for copy in copies]

    def _run(self, task: Task, folder: Path) -> None:
        fields = self.workflow.fields(task)
        arguments = [word.format_map(fields) for word in task.group.validate]
        variables = {"SRMFLOW_TASK": task.id, "SRMFLOW_EVENT": str(task.number)}
        variables["_CONDOR_SCRATCH_DIR"] = str(folder)
        try:
            launcher = Launcher.install(self.installer, None, task.group.environment, fields)
            command = Command(
                arguments, folder, variables, max_runtime=self.policies[task.group.key].max_runtime
            )
            ending = launcher.run(_quietly, command)
        except Failure as error:
            raise UsageError(error.message, f"Make it run on this machine, {_TRUST}.") from None
        if ending.timed_out:
            raise Invalid("validate ran for more than max_runtime")
        if ending.status:
            said = redact(ending.stderr).strip().rpartition("\n")[2]
            raise Invalid(f"validate {in_words(ending.status)}: {said[-200:]}".removesuffix(": "))


def _quietly(command: Command) -> Ending:
    try:
        ended = subprocess.run(
            command.arguments,
            cwd=command.folder,
            env=command.variables(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=command.max_runtime,
        )
    except OSError as error:
        raise UsageError(
            f"cannot start the validate command {command.arguments[0]}: {error.strerror}",
            f"Make it run on this machine (see `srmflow check`), {_TRUST}.",
        ) from None
    except subprocess.TimeoutExpired:
        return Ending(0, timed_out=True)
    return Ending(ended.returncode, stderr=ended.stdout[-4096:].decode(errors="replace"))


def require_evidence(campaign: Campaign) -> None:
    for group in (group for group in campaign.spec.groups if group.is_events):
        if not group.validate:
            raise UsageError(
                f"adopt needs evidence that the old files are good, and [{group.table}] "
                "has no `validate` command",
                f"Add one, {_TRUST}.",
            )
        if unknown := placeholders(" ".join(group.validate)) & {"seed", "event_seed", "input", "inputs"}:
            raise UsageError(
                f"{group.table}.validate uses {{{min(unknown)}}}, which is not known for old files",
                f"Take it out, {_TRUST}.",
            )


@contextmanager
def validator(campaign: Campaign, store: Store, workflow: Workflow) -> Iterator[Validator]:
    with tempfile.TemporaryDirectory(prefix="srmflow-adopt-", ignore_cleanup_errors=True) as name:
        scratch = Path(name)
        for key, series in {one.group.key: one for one in workflow.series if one.group.is_events}.items():
            snapshot(campaign, key, scratch / key)
            stage_inputs(store, _inputs(workflow, next(iter(series)), shared=True), scratch / key)
        yield Validator(store, workflow, scratch, campaign.policies, Installer(scratch))


def _inputs(workflow: Workflow, task: Task, *, shared: bool) -> list[Input]:
    pairs = zip(task.group.inputs, workflow.inputs(task), strict=True)
    return [
        item
        for declared, item in pairs
        if shared != bool(placeholders(declared.name + "".join(declared.sources)))
    ]
