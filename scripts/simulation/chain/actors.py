"""The product's jobs and commands on a whole campaign, each with what it may claim."""

from collections.abc import Collection
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace
from typing import cast

from simulation.actors import command
from simulation.chain.oracle import Execution
from simulation.chain.world import World
from simulation.stage import Role
from srmflow.campaign.model import Campaign
from srmflow.errors import UsageError
from srmflow.maintenance.audit.audit import audit
from srmflow.maintenance.clean import find_leftovers, remove
from srmflow.maintenance.drop import drop
from srmflow.maintenance.redo import redo
from srmflow.manifest import names
from srmflow.manifest.delete_guard import DeleteGuard
from srmflow.manifest.record import BadRecord
from srmflow.planning.plan import Plan, make_plan
from srmflow.planning.planner import survey_for_plan
from srmflow.storage.faults import StorageError
from srmflow.storage.retry import Patience
from srmflow.tasks.dropping import sweep
from srmflow.tasks.survey import Survey
from srmflow.tasks.workflow import Workflow
from srmflow.worker.attempt import Attempt
from srmflow.worker.causes import Failure
from srmflow.worker.job import Job, ship_folder
from srmflow.worker.job_file import JobFile
from srmflow.worker.main import STAGE_IN_PATIENCE
from srmflow.worker.parents import FOLDER
from srmflow.worker.payload import Command, Ending
from srmflow.worker.result import AttemptResult

_GROUPS = ("events", "one", "two", "last")
_CAMPAIGN = cast(Campaign, SimpleNamespace(policies=dict.fromkeys(_GROUPS, SimpleNamespace(bundle=1))))


@cache
def _job(scratch: Path, workflow: Workflow, remake: tuple[str, ...]) -> Job:
    for group in workflow.spec.groups:
        (scratch / ship_folder(group.key)).mkdir(exist_ok=True)
    (file := scratch / "job.json").write_text(JobFile(workflow, {}, remake).text())
    return Job(file)


def attempt(world: World, task: str, remake: Collection[str]) -> bool:
    """Whether the job succeeded."""
    oracle, graph, process = world.oracle, world.graph, world.scheduler.current
    oracle.begin()
    result, faults = AttemptResult(task), process.faults

    def execute(order: Command) -> Ending:
        read = {
            path: (order.folder / FOLDER / graph.owners[path] / path.rpartition(".")[2]).read_bytes()
            for path in graph.needs[task]
        }
        result.attempt = len(oracle.executions)
        made_of = names.digest(repr([read, world.case.repeats or result.attempt]))
        wrote = {target.path: f"{target.path} of {made_of}".encode() for target in graph.targets[task]}
        oracle.executions.append(Execution(task, read, wrote))
        if not process.has_lost_storage:
            oracle.computes(oracle.executions[-1], remaking=task in remake)
        for target in graph.targets[task]:
            (order.folder / target.name).write_bytes(wrote[target.path])
        return Ending(0)

    job = _job(world.scratch, graph.workflow, tuple(remake))
    try:
        job.work(Attempt(world.store.waiting(Patience(STAGE_IN_PATIENCE)), result, execute=execute))
    except (StorageError, Failure, BadRecord) as error:
        unlucky = isinstance(error, StorageError) and process.faults > faults
        excused = not result.payload_ran and (unlucky or not oracle.had_its_inputs(task))
        oracle.require(excused or process.has_lost_storage, 4, f"{process.name} gave up on {task}: {error}")
        return False
    oracle.claims_done(task)
    return True


def _survey(world: World) -> Survey:
    world.oracle.begin()
    state = survey_for_plan(world.store, world.graph.workflow)
    for task in world.graph.targets:
        (world.oracle.claims_done if task in state.done else world.oracle.claims_unfinished)(task)
    return state


def plan(world: World) -> Plan:
    state = _survey(world)
    return make_plan(_CAMPAIGN, state.workflow, state)


def run(world: World) -> None:
    """What `prepare` does, and then the plan's jobs in turn, until one fails."""
    state = _survey(world)
    sweep(world.store, state)
    made = make_plan(_CAMPAIGN, state.workflow, state)
    world.all_ran = all(attempt(world, task, made.remake) for node in made.nodes for task in node.tasks)


def drop_raw(world: World) -> None:
    world.oracle.begin()
    try:
        drop(
            world.store,
            world.graph.workflow,
            [world.graph.owners[p] for p in world.graph.raw],
            ["raw"],
            delete=True,
        )
    except UsageError:
        needless = all(map(world.oracle.is_steady, world.graph.targets))
        world.oracle.require(not needless, 2, "drop refused what nobody needs")


def repair(world: World) -> None:
    world.oracle.begin()
    for finding in audit(world.store, world.graph.workflow, "checksum", repair=True).findings:
        if finding.task and finding.kind in ("lost", "size", "checksum"):
            world.oracle.claims_unfinished(finding.task)


def clean(world: World) -> None:
    remove(find_leftovers(DeleteGuard(world.store), world.graph.workflow, older_than=0))


def _retire(world: World, index: int) -> None:
    redo(world.store, world.graph.workflow, [list(world.graph.targets)[index]])


def _planned_job(task: str, world: World) -> None:
    """Of a plan that was made at the start. There may be two at once, and they may be out of turn."""
    attempt(world, task, world.remake)


ROLES: dict[str, Role] = {
    **{f"job {group}": partial(_planned_job, f"{group}/0") for group in _GROUPS},
    "run": command(run),
    "plan": command(plan),
    "drop": command(drop_raw),
    "repair": command(repair),
    "clean": command(clean),
    "redo events": command(partial(_retire, index=0)),
    "redo reader": command(partial(_retire, index=-1)),
}
