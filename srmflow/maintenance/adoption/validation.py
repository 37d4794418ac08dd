"""Runs the campaign's `validate` command on old files, in a folder like the job's."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from srmflow.campaign.model import Campaign
from srmflow.errors import UsageError
from srmflow.maintenance.adoption.candidates import Candidate
from srmflow.runners.folder import snapshot
from srmflow.storage.redact import redact
from srmflow.storage.store import Store
from srmflow.tasks.series import Task
from srmflow.tasks.spec import EVENTS, Input
from srmflow.tasks.workflow import Workflow, placeholders
from srmflow.worker.stage_in import Copy, stage_copies, stage_inputs

_TRUST = "or vouch for the files yourself with --trust"


class Invalid(Exception):
    """The validate command refused an event."""


@dataclass(frozen=True)
class Validator:
    store: Store
    workflow: Workflow
    template: Path
    """Holds the shipped files, and the inputs that all events share."""
    max_runtime: float

    def checksums(self, candidate: Candidate) -> list[str]:
        """Of the very bytes that passed. Raises `Invalid`."""
        task, files = candidate
        with tempfile.TemporaryDirectory(dir=self.template.parent, ignore_cleanup_errors=True) as name:
            folder = Path(name)
            shutil.copytree(self.template, folder, copy_function=os.link, dirs_exist_ok=True)
            stage_inputs(self.store, _inputs(self.workflow, task, shared=False), folder)
            copies = stage_copies(self.store, [Copy(*file) for file in files], folder)
            self._run(task, folder)
        return [str(copy.adler32) for copy in copies]

    def _run(self, task: Task, folder: Path) -> None:
        command = [word.format_map(self.workflow.fields(task)) for word in task.group.validate]
        environment = {"PWD": str(folder), "SRMFLOW_TASK": task.id, "SRMFLOW_EVENT": str(task.number)}
        try:
            ended = subprocess.run(
                command,
                cwd=folder,
                env=os.environ | environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                timeout=self.max_runtime,
            )
        except OSError as error:
            raise UsageError(
                f"cannot start the validate command {command[0]}: {error.strerror}",
                f"Make it run on this machine (see `srmflow check`), {_TRUST}.",
            ) from None
        except subprocess.TimeoutExpired:
            raise Invalid("validate ran for more than max_runtime") from None
        if status := ended.returncode:
            how = f"exited with status {status}" if status > 0 else f"was killed by signal {-status}"
            said = redact(ended.stdout[-4096:].decode(errors="replace")).strip().rpartition("\n")[2]
            raise Invalid(f"validate {how}: {said[-200:]}" if said else f"validate {how}")


def require_evidence(campaign: Campaign) -> None:
    command = campaign.spec.groups[0].validate
    if not command:
        raise UsageError(
            "adopt needs evidence that the old files are good, and [events] has no `validate` command",
            f"Add one, {_TRUST}.",
        )
    if unknown := placeholders(" ".join(command)) & {"seed", "input", "inputs"}:
        raise UsageError(
            f"events.validate uses {{{min(unknown)}}}, which is not known for old files",
            f"Take it out, {_TRUST}.",
        )


@contextmanager
def validator(campaign: Campaign, store: Store, workflow: Workflow) -> Iterator[Validator]:
    with tempfile.TemporaryDirectory(prefix="srmflow-adopt-", ignore_cleanup_errors=True) as scratch:
        template = Path(scratch, "template")
        snapshot(campaign, EVENTS, template)
        stage_inputs(store, _inputs(workflow, next(iter(workflow)), shared=True), template)
        yield Validator(store, workflow, template, campaign.policies[EVENTS].max_runtime)


def _inputs(workflow: Workflow, task: Task, *, shared: bool) -> list[Input]:
    pairs = zip(task.group.inputs, workflow.inputs(task), strict=True)
    return [
        item
        for declared, item in pairs
        if shared != bool(placeholders(declared.name + "".join(declared.sources)))
    ]
