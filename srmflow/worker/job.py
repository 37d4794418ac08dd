"""A task of a campaign, worked out from the job file that the planner shipped."""

from __future__ import annotations

import csv
import json
import posixpath
import shutil
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from srmflow.manifest import names
from srmflow.manifest.done import look
from srmflow.manifest.names import RecordName
from srmflow.storage import urls
from srmflow.storage.store import Store
from srmflow.storage.transfer import Content
from srmflow.tasks import ledger
from srmflow.tasks.fingerprints import Fingerprints, has_code_of
from srmflow.tasks.members import masked
from srmflow.tasks.readiness import evidence
from srmflow.tasks.series import Task
from srmflow.tasks.spec import Input, Spec
from srmflow.tasks.survey import Survey, survey_part
from srmflow.tasks.takeover import Claim, find_claims
from srmflow.tasks.workflow import Workflow, placeholders
from srmflow.worker import metrics, parents
from srmflow.worker.attempt import Attempt, Order
from srmflow.worker.causes import Failure
from srmflow.worker.checkpoint import Resumable, Stay
from srmflow.worker.environment import Launcher
from srmflow.worker.payload import Command
from srmflow.worker.scratch import JOB_FILE as JOB_FILE
from srmflow.worker.scratch import Delivery, delivery_file, hand_back
from srmflow.worker.software import Installer
from srmflow.worker.stage_in import Copy, stage_copies, stage_inputs

INPUT_LIST = "srmflow-inputs.txt"
_FOR_EVER = 1e9


def ship_folder(group: str) -> str:
    return f"srmflow-ship-{group}"


def job_text(workflow: Workflow, claims: Mapping[str, Sequence[Claim]] | None = None) -> str:
    """Without `claims`, each worker looks for them itself."""
    return json.dumps({"spec": asdict(workflow.spec), "ledger": vars(workflow.ledger), "claims": claims})


class Job:
    def __init__(
        self, file: Path, max_runtime: float | None = None, requeue_after: float | None = None
    ) -> None:
        fields = json.loads(file.read_bytes())
        self.workflow = Workflow(Spec.from_json(fields["spec"]), ledger.Ledger(**fields["ledger"]))
        self._claims: Mapping[str, Sequence[Any]] | None = fields.get("claims")
        self._home = file.parent.absolute()
        self._max_runtime = max_runtime
        self._stay = Stay(requeue_after or _FOR_EVER, time.monotonic())
        self._installer = Installer(Path.cwd())

    def work(self, attempt: Attempt) -> None:
        store, task = attempt.store, self.workflow.task(attempt.result.task)
        state = Survey(self.workflow, Fingerprints(store, self.workflow))
        vet = partial(self._refuse_strangers, store, task)
        if task.group.is_events and attempt.can_skip(state.expectation(task), vet):
            return
        if self.workflow.ledger.foreseen:  # the planner wrote nothing, so the seeds were not binding yet
            self.workflow = Workflow(self.workflow.spec, ledger.publish(store, self.workflow.spec))
            self.work(attempt)
            return
        if task.group.after:
            state = survey_part(store, self.workflow, *evidence(self.workflow, task))
        if task.id in state.done or task.id in state.excluded:
            attempt.skip("it is done already" if task.id in state.done else "it is excluded")
            return
        ready, short = state.readiness(task)
        if short:
            raise Failure("parents", short)
        if not task.group.is_events and attempt.can_skip(state.expectation(task)):
            return
        folder = Path(tempfile.mkdtemp(prefix="srmflow-work-", dir="."))
        try:
            order = self._prepare(store, state, task, ready, folder.absolute())
            attempt.carry_out(self._surround(attempt, task, order))
            self._stay.fruitful = True
        finally:
            hand_back(folder)
            shutil.rmtree(folder, ignore_errors=True)

    def _surround(self, attempt: Attempt, task: Task, order: Order) -> Order:
        """With the group's environment and checkpoints, and what its submit commands promise."""
        store, group, folder = attempt.store, task.group, order.command.folder
        fields = self.workflow.fields(task)
        delivery = Delivery.load(self._home / delivery_file(group.key))
        delivery.furnish(folder)
        variables = {
            **delivery.environment(folder, attempt.result.attempt, fields),
            **order.command.environment,
        }
        launcher = Launcher.install(self._installer, store, group.environment, fields)
        if not group.stage:
            launcher = replace(launcher, visible=[store.root, *self.workflow.listed_files(task)])
        order = replace(order, command=replace(order.command, environment=variables), launcher=launcher)
        if rule := group.checkpoint:
            rule = replace(rule, files=tuple(name.format_map(fields) for name in rule.files))
            inputs = [(copy.name, copy.adler32) for copy in order.staged]
            given = [order.code, order.basis, order.seed, order.command.arguments, inputs, rule.files]
            key = names.digest(json.dumps([*given, [output.name for output in order.outputs]]))
            order = replace(order, resumable=Resumable(store, task.id, rule, key, self._stay))
        return order

    def _refuse_strangers(self, store: Store, task: Task, name: RecordName) -> None:
        """A planner that did not ask the storage does not know whose it is."""
        if self.workflow.ledger.foreseen and not has_code_of(task, name):
            ledger.foresee(ledger.load(store), self.workflow.spec)

    def _find_claims(self, store: Store, task: Task) -> list[Claim]:
        if self._claims is not None:
            return [Claim(*claim) for claim in self._claims.get(task.id, ())]
        return find_claims(store, {task.id: look(store, self.workflow.targets(task))}).get(task.id, [])

    def _prepare(self, store: Store, state: Survey, task: Task, ready: Sequence[Task], folder: Path) -> Order:
        workflow, group = self.workflow, task.group
        shutil.copytree(self._home / ship_folder(group.key), folder, dirs_exist_ok=True)
        staged = stage_inputs(store, workflow.inputs(task), folder)
        stamps = state.fingerprints.stamps
        stamps.learn(task, folder, {(c.name, c.path): Content(c.size, str(c.adler32)) for c in staged})
        inherited = parents.inherit(store, state, task, ready)
        lines, copies, about = self._stage_list(store, task, inherited, folder)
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
        if inherited.sums:
            (folder / metrics.FILE).write_text(
                json.dumps({"sums": inherited.sums, "tasks": inherited.metrics})
            )
            environment["SRMFLOW_METRICS"], about["sums"] = str(folder / metrics.FILE), inherited.sums
        if reports := group.metrics.format_map(fields):
            about["metrics"] = reports
        stdout, stderr = group.stdout.format_map(fields), group.stderr.format_map(fields)
        arguments = [part.format_map(fields) for part in template]
        if posixpath.normpath(arguments[0]) in [copy.name for copy in staged]:
            (folder / arguments[0]).chmod(0o755)  # grid storage keeps no executable bit
        return Order(
            Command(arguments, folder, environment, stdout, stderr, self._max_runtime, logged=True),
            [output.filled(fields) for output in task.series.outputs],
            state.expectation(task),
            [part.format_map(fields) for part in group.validate],
            [*staged, *copies],
            group.code,
            state.fingerprints.basis(task, ready, state.done),
            seed,
            {"values": task.series.values, **about},
            metrics_file=reports,
            batch_metrics=metrics.total(list(inherited.metrics.values())) if merging and reports else None,
            stamps=stamps.of(task),
            claims=self._find_claims(store, task),
        )

    def _stage_list(
        self, store: Store, task: Task, inherited: parents.Inheritance, folder: Path
    ) -> tuple[list[str], list[Copy], dict[str, Any]]:
        """Write the `{inputs}` file. Returns its lines, the copies made, and what the record should say."""
        members = self.workflow.listed(task)
        about: dict[str, Any] = {"members": list(map(masked, members))} if members else {}
        if members and self.workflow.spec.source == "table":
            with (folder / INPUT_LIST).open("w", newline="", encoding="utf-8") as file:
                table = csv.DictWriter(file, list(members[0]), lineterminator="\n")
                table.writeheader()
                table.writerows(members)
            return [], [], about
        copies: list[Copy] = []
        stage = task.group.stage or bool(task.group.batch and task.series.level != 1)
        if task.group.after:
            found, about["used"] = inherited.copies, inherited.used
            copies = stage_copies(store, found, folder) if stage else []
            for name in inherited.folders if stage else ():
                (folder / name).mkdir(parents=True, exist_ok=True)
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
