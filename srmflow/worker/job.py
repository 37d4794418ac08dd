"""A task of a campaign, worked out from the job file that the planner shipped."""

from __future__ import annotations

import csv
import json
import os
import posixpath
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from srmflow.manifest.done import Expectation
from srmflow.storage import urls
from srmflow.storage.store import Store
from srmflow.tasks import ledger
from srmflow.tasks.fingerprints import Fingerprints
from srmflow.tasks.readiness import evidence
from srmflow.tasks.series import Task
from srmflow.tasks.spec import Input, Spec
from srmflow.tasks.survey import Survey, survey
from srmflow.tasks.workflow import Workflow, placeholders
from srmflow.worker import parents
from srmflow.worker.attempt import Attempt, Order
from srmflow.worker.causes import Failure
from srmflow.worker.payload import Command
from srmflow.worker.stage_in import Copy, stage_copies, stage_inputs

JOB_FILE = "job.json"
INPUT_LIST = "srmflow-inputs.txt"


def ship_folder(group: str) -> str:
    return f"srmflow-ship-{group}"


def job_text(workflow: Workflow) -> str:
    return json.dumps({"spec": asdict(workflow.spec), "ledger": vars(workflow.ledger)})


class Job:
    def __init__(self, file: Path, max_runtime: float | None = None) -> None:
        fields = json.loads(file.read_bytes())
        self.workflow = Workflow(Spec.from_json(fields["spec"]), ledger.Ledger(**fields["ledger"]))
        self._home = file.parent.absolute()
        self._max_runtime = max_runtime

    def work(self, attempt: Attempt) -> None:
        store, task = attempt.store, self.workflow.task(attempt.result.task)
        if not task.group.after and attempt.can_skip(Expectation(self.workflow.targets(task))):
            return
        if self.workflow.ledger.foreseen:  # the planner wrote nothing, so the seeds were not binding yet
            self.workflow = Workflow(self.workflow.spec, ledger.publish(store, self.workflow.spec))
            self.work(attempt)
            return
        state = Survey(self.workflow, Fingerprints(store, self.workflow))
        if task.group.after:
            state = survey(store, self.workflow, *evidence(self.workflow, task))
        if task.id in state.done or task.id in state.excluded:
            attempt.skip("it is done already" if task.id in state.done else "it is excluded")
            return
        ready, short = state.readiness(task)
        if short:
            raise Failure("parents", short)
        expect = state.expectation(task, ready)
        if task.group.after and attempt.can_skip(expect):
            return
        folder = Path(tempfile.mkdtemp(prefix="srmflow-work-", dir="."))
        try:
            attempt.carry_out(self._prepare(store, state, task, ready, folder.absolute()))
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _prepare(self, store: Store, state: Survey, task: Task, ready: Sequence[Task], folder: Path) -> Order:
        workflow, group = self.workflow, task.group
        shutil.copytree(self._home / ship_folder(group.name), folder, dirs_exist_ok=True)
        basis = state.basis(task, ready)
        staged = stage_inputs(store, workflow.inputs(task), folder)
        lines, copies, about = self._stage_list(store, state, task, ready, folder)
        _link_sandbox(folder)
        merging = group.batch and task.series.level != 1
        template = group.merge if merging else group.command
        if "input" in placeholders(" ".join((*template, *group.validate))) and len(lines) != 1:
            raise Failure(
                "usage", f"{{input}} stands for one file, and there are {len(lines)}: use {{inputs}}"
            )
        fields = {**workflow.fields(task), "inputs": INPUT_LIST, "input": lines[0] if lines else ""}
        seed = workflow.seed(task)
        environment = (
            {"SRMFLOW_EVENT": str(task.number), "SRMFLOW_SEED": str(seed)} if group.per_event else {}
        )
        stdout, stderr = group.stdout.format_map(fields), group.stderr.format_map(fields)
        arguments = [part.format_map(fields) for part in template]
        if posixpath.normpath(arguments[0]) in [copy.name for copy in staged]:
            (folder / arguments[0]).chmod(0o755)  # grid storage keeps no executable bit
        return Order(
            Command(arguments, folder, environment, stdout, stderr, self._max_runtime),
            [output.filled(fields) for output in task.series.outputs],
            state.expectation(task, ready),
            [part.format_map(fields) for part in group.validate],
            [*staged, *copies],
            group.code,
            basis,
            seed,
            {"values": task.series.values, **about},
        )

    def _stage_list(
        self, store: Store, state: Survey, task: Task, ready: Sequence[Task], folder: Path
    ) -> tuple[list[str], list[Copy], dict[str, Any]]:
        """Write the `{inputs}` file. Returns its lines, the copies made, and what the record should say."""
        members = self.workflow.members(task.number) if not task.group.after else []
        about: dict[str, Any] = {"members": members} if members else {}
        if members and self.workflow.spec.source == "table":
            with (folder / INPUT_LIST).open("w", newline="", encoding="utf-8") as file:
                table = csv.DictWriter(file, list(members[0]), lineterminator="\n")
                table.writeheader()
                table.writerows(members)
            return [], [], about
        copies: list[Copy] = []
        stage = task.group.stage or bool(ready and ready[0].series.level)
        if task.group.after:
            found, about["used"] = parents.parent_files(store, state, task, ready)
            copies = stage_copies(store, found, folder) if stage else []
            sources = [copy.path for copy in found]
        else:
            sources = self.workflow.listed_files(task)
            inputs = [Input(_staged_name(index, source), (source,)) for index, source in enumerate(sources)]
            copies = stage_inputs(store, inputs, folder) if stage else []
        lines = [copy.name for copy in copies] if stage else list(map(store.url, sources))
        if task.group.after or members:
            (folder / INPUT_LIST).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return lines, copies, about


def _staged_name(index: int, source: str) -> str:
    name = posixpath.basename(source if urls.is_local(source) else unquote(source))
    return f"{parents.FOLDER}/{index}/{name}"


def _link_sandbox(folder: Path) -> None:
    """Show the payload what else HTCondor delivered, such as the user's `transfer_input_files`."""
    if os.environ.get("_CONDOR_SCRATCH_DIR") != os.getcwd():
        return
    for entry in Path.cwd().iterdir():
        ours = entry.name.startswith((".", "srmflow-", "_condor_", "condor_exec")) or entry.name == JOB_FILE
        if not ours and not os.path.lexists(folder / entry.name):
            (folder / entry.name).symlink_to(entry)
