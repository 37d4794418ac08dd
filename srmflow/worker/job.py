"""A task of a campaign, worked out from the job file that the planner shipped."""

from __future__ import annotations

import json
import posixpath
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from srmflow.manifest import names
from srmflow.manifest.done import look
from srmflow.manifest.names import RecordName
from srmflow.manifest.record import BadRecord, Record
from srmflow.storage.faults import StorageError
from srmflow.storage.store import Store
from srmflow.storage.transfer import Content
from srmflow.tasks import ledger
from srmflow.tasks.dropping import sweep_after
from srmflow.tasks.finality import WHOLE, may_be_partial, unsettled
from srmflow.tasks.fingerprints import Fingerprints, has_code_of
from srmflow.tasks.members import masked
from srmflow.tasks.mixtures import has_turned_mixed
from srmflow.tasks.needs import parents_with_drops
from srmflow.tasks.own_inputs import own_sizes
from srmflow.tasks.ownership import refuse_unclaimed
from srmflow.tasks.readiness import series_to_survey
from srmflow.tasks.series import Series, Task
from srmflow.tasks.survey import Survey
from srmflow.tasks.surveying import survey_part
from srmflow.tasks.takeover import Claim, find_claims
from srmflow.tasks.workflow import Workflow, placeholders
from srmflow.worker import metrics, parents
from srmflow.worker.attempt import DONE_ALREADY, Attempt, StagedTask
from srmflow.worker.causes import Failure
from srmflow.worker.checkpoint import RequeueTimer, Resumable, forget
from srmflow.worker.environment import Launcher
from srmflow.worker.job_file import JobFile
from srmflow.worker.parking import Parking
from srmflow.worker.payload import Command
from srmflow.worker.result import AttemptResult
from srmflow.worker.scratch import JOB_FILE as JOB_FILE
from srmflow.worker.scratch import Delivery, delivery_file, hand_back
from srmflow.worker.software import Installer
from srmflow.worker.stage_in import stage_inputs
from srmflow.worker.worklist import INPUT_LIST, stage_worklist

_FOR_EVER = 1e9


def ship_folder(group: str) -> str:
    return f"srmflow-ship-{group}"


class Job:
    def __init__(
        self,
        file: Path,
        max_runtime: float | None = None,
        requeue_after: float | None = None,
        *,
        bundled: bool = False,
        installer: Installer | None = None,
    ) -> None:
        self.workflow, self._claims, remake, self._outlook = JobFile.read(file)
        self._remake = set(remake)
        self._home = file.parent.absolute()
        self._max_runtime, self._bundled = max_runtime, bundled
        self._requeue_timer = RequeueTimer(requeue_after or _FOR_EVER)
        self._installer = installer or Installer(Path.cwd())

    def work(self, attempt: Attempt) -> None:
        if self.workflow.ledger.stored:
            attempt.store.expect_ledger()
        self._run_unless_done(attempt)
        task = self.workflow.task(attempt.result.task)
        # Also those of an attempt that was killed after its record.
        if attempt.result.status == "done" or attempt.result.message == DONE_ALREADY:
            if task.group.checkpoint:
                forget(attempt.store, task.id)
            if parking := Parking.of(attempt.store, self.workflow.spec):
                parking.forget(task.id)
        try:
            sweep_after(attempt.store, self.workflow, task, self._remake, self._outlook)
        except (StorageError, BadRecord) as error:  # the next run or submit drops them
            attempt.result.message = f"its parents' temp outputs were kept: {error.message}"

    def stage(self, store: Store, task_id: str, folder: Path) -> StagedTask:
        """Fill the task's folder, even if it is done. Nothing is written to the storage."""
        task, state = self.workflow.task(task_id), Survey(self.workflow, Fingerprints(store, self.workflow))
        if task.group.after:
            state = survey_part(store, self.workflow, *series_to_survey(self.workflow, [task.alone()]))
        ready, short = state.readiness(task)
        if short:
            raise Failure("parents", f"{task.id} cannot run: {short}")
        if gone := parents_with_drops(state, task):
            raise Failure(
                "dropped",
                f"{task.id} needs a deleted output of {gone[0].id}",
                "`redo` that parent, and `run` it.",
            )
        work = self._prepare(store, state, task, ready, folder)
        return self._with_environment(Attempt(store, AttemptResult(task.id)), task, work)

    def _run_unless_done(self, attempt: Attempt) -> None:
        store, task = attempt.store, self.workflow.task(attempt.result.task)
        state, whole = Survey(self.workflow, Fingerprints(store, self.workflow)), task.id in self._remake
        vet = partial(self._vet_record, store, task)
        was_missing = self._claims is not None  # when the planner asked the storage
        can_skip = partial(attempt.can_skip, was_missing=was_missing)
        if task.group.is_events and can_skip(state.expectation(task)._replace(whole=whole), vet):
            return
        if not self.workflow.ledger.is_binding:  # the planner wrote nothing
            self._bind_seeds(store)
            self._run_unless_done(attempt)
            return
        surveyed: list[Series] = []
        on_trust: set[str] = set()
        if task.group.after:
            surveyed, on_trust = series_to_survey(self.workflow, [task.alone()])
            state = survey_part(store, self.workflow, surveyed, on_trust)
            if task.id in state.done and was_missing and store.may_cut_listings:
                state = survey_part(store.wary(), self.workflow, surveyed, on_trust)
        if (task.id in state.done and not whole) or task.id in state.excluded:
            attempt.skip(DONE_ALREADY if task.id in state.done else "it is excluded")
            return
        ready, short = state.readiness(task)
        expect = state.expectation(task)._replace(whole=whole)
        if short:
            raise Failure("parents", short)
        if not task.group.is_events and can_skip(expect):
            return
        if has_turned_mixed(state, surveyed, ready):
            raise Failure("mixture", "its events were made by several versions of the code or the inputs")
        if gone := parents_with_drops(state, task):
            raise Failure("dropped", f"it needs a deleted output of {gone[0].id}")
        folder = Path(tempfile.mkdtemp(prefix="srmflow-work-", dir="."))
        try:
            work = self._prepare(store, state, task, ready, folder.absolute())
            if not task.group.per_event and may_be_partial(self.workflow):
                trusted = [series for series in surveyed if series.prefix in on_trust]
                lacks = {*state.unfinished, *unsettled(store, state, trusted, self._outlook)} - {task.id}
                about = {**work.record.about, WHOLE: not lacks}
                work = replace(work, record=replace(work.record, about=about))
            attempt.carry_out(self._with_environment(attempt, task, replace(work, expect=expect)))
            self._requeue_timer.has_stored = True
        finally:
            hand_back(folder)
            shutil.rmtree(folder, ignore_errors=True)

    def _with_environment(self, attempt: Attempt, task: Task, work: StagedTask) -> StagedTask:
        """The task with the group's environment and checkpoints, and what its submit commands promise."""
        store, group, fields = attempt.store, task.group, self.workflow.fields(task)
        delivery = Delivery.load(self._home / delivery_file(group.key))
        copies = self._bundled or bool(group.checkpoint)
        command = delivery.deliver(work.command, attempt.result.attempt, fields, copies=copies)
        launcher = Launcher.install(self._installer, store, group.environment, fields)
        if not group.stage:
            launcher = replace(launcher, visible=[store.root, *self.workflow.listed_files(task)])
        work = replace(work, command=command, launcher=launcher)
        if rule := group.checkpoint:
            rule = replace(rule, files=tuple(name.format_map(fields) for name in rule.files))
            inputs = [(copy.name, copy.adler32) for copy in work.staged]
            made_by = [group.code, work.record.basis, work.record.seed, command.arguments]
            key = names.digest(json.dumps([*made_by, inputs, rule.files, [out.name for out in work.outputs]]))
            work = replace(work, resumable=Resumable(store, task.id, rule, key, self._requeue_timer))
        return work

    def _bind_seeds(self, store: Store) -> None:
        spec = self.workflow.spec
        if binding := ledger.confirmed(store, self.workflow.ledger):
            self.workflow = Workflow(spec, binding, self.workflow.lists)
        else:
            self._refuse_foreign_storage(store)
            self.workflow = Workflow(spec, ledger.publish(store, spec))

    def _vet_record(self, store: Store, task: Task, name: RecordName) -> None:
        """Refuse a record of other code on another campaign's storage, which the planner has not asked."""
        if self.workflow.ledger.provisional and not has_code_of(task, name):
            self._refuse_foreign_storage(store)

    def _refuse_foreign_storage(self, store: Store) -> None:
        spec = self.workflow.spec
        refuse_unclaimed(store, Workflow(spec, ledger.projected(ledger.load(store), spec)))

    def _find_claims(self, store: Store, task: Task) -> list[Claim]:
        if self._claims is not None:
            return list(self._claims.get(task.id, ()))
        return find_claims(store, {task.id: look(store, self.workflow.targets(task))}).get(task.id, [])

    def _prepare(
        self, store: Store, state: Survey, task: Task, ready: Sequence[Task], folder: Path
    ) -> StagedTask:
        workflow, group = self.workflow, task.group
        shutil.copytree(self._home / ship_folder(group.key), folder, dirs_exist_ok=True)
        staged = stage_inputs(store, workflow.inputs(task), folder)
        stamps = state.fingerprints.stamps
        stamps.learn(task, folder, {(c.name, c.path): Content(c.size, str(c.adler32)) for c in staged})
        inherited = parents.inherit(store, state, task, ready)
        lines, copies = stage_worklist(store, workflow, task, inherited, folder)
        about: dict[str, Any] = {"values": task.series.values}
        if group.after:
            about["used"] = inherited.used
        if members := workflow.listed(task):
            about["members"] = list(map(masked, members))
        if task.series.sample and task.series.sample.seeds_of:
            about["seeds_of"] = task.series.sample.seeds_of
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
            (folder / metrics.FILE).write_text(json.dumps(parents.metrics_file(workflow, task, inherited)))
            environment["SRMFLOW_METRICS"] = str(folder / metrics.FILE)
            about |= {"sums": inherited.sums, "means": inherited.means}
        if reports := group.metrics.format_map(fields):
            about["metrics"] = reports
        stdout, stderr = group.stdout.format_map(fields), group.stderr.format_map(fields)
        arguments = [part.format_map(fields) for part in template]
        if posixpath.normpath(arguments[0]) in [copy.name for copy in staged]:
            (folder / arguments[0]).chmod(0o755)  # grid storage keeps no executable bit
        basis = state.fingerprints.basis(task, ready, state.done)
        sizes = own_sizes(workflow, task, {copy.path: copy.size for copy in (*staged, *copies)})
        return StagedTask(
            command=Command(arguments, folder, environment, stdout, stderr, self._max_runtime, logged=True),
            outputs=[output.filled(fields) for output in task.series.outputs],
            expect=state.expectation(task),
            record=Record(task.id, (), group.code, basis, seed, about, stamps.of(task), input_sizes=sizes),
            validate=[part.format_map(fields) for part in group.validate],
            staged=[*staged, *copies],
            metrics_file=reports,
            batch_metrics=parents.merged_metrics(inherited, group.mean) if merging and reports else None,
            claims=self._find_claims(store, task),
            parking=Parking.of(store, workflow.spec),
        )
