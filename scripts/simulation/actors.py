"""The product's commands, each with what it may claim."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from simulation.cases import SHAPES
from simulation.site import OUTAGE, TASK
from simulation.stage import Role, Stage
from simulation.world import World
from srmflow.maintenance.audit.audit import audit
from srmflow.maintenance.clean import find_leftovers, remove
from srmflow.maintenance.redo import redo
from srmflow.manifest.delete_guard import DeleteGuard
from srmflow.manifest.done import Expectation
from srmflow.manifest.record import Record
from srmflow.storage.faults import StorageError
from srmflow.storage.retry import Patience
from srmflow.tasks.surveying import survey
from srmflow.worker.attempt import Attempt, StagedTask
from srmflow.worker.causes import Failure
from srmflow.worker.main import STAGE_IN_PATIENCE
from srmflow.worker.payload import Command, Ending
from srmflow.worker.result import AttemptResult


def _payload(world: World, number: int) -> dict[str, tuple[str, bytes]]:
    """For each file in the job's folder, its final path and its bytes."""
    shape, content = world.case.shape, world.case.content
    varying = 0 if content == "equal bytes" else number
    if shape == "tree":
        paths = {f"tree/{name}": f"out/0/{name}" for name in ("a", "bc"[varying % 2])}
    else:
        wanted = [output for output in SHAPES[shape] if not output.optional or number % 2]
        paths = {output.name: output.to.format(event=0) for output in wanted}
    padding = "+" * number if content == "other sizes" else ""
    return {name: (path, f"{name} of {varying}{padding}".encode()) for name, path in paths.items()}


def worker(world: World, code: str | None = None) -> None:
    """With `code`, it takes no result of other code, like a step's worker after an edit."""
    oracle, since = world.oracle, world.oracle.now
    number = len(oracle.executions)
    files, written = _payload(world, number), list[Path]()
    oracle.executions[number] = dict(files.values())
    oracle.codes[number] = code or "old"
    parking = world.fallback.parking if world.fallback else None
    folder = world.scratch / str(number)
    expect = Expectation(world.targets, (lambda name: name.code == code) if code else None)
    result = AttemptResult(TASK, number)

    def execute(command: Command) -> Ending:
        oracle.require(not written, 4, "an attempt ran its payload twice")
        if not world.scheduler.current.has_lost_storage:
            oracle.computes(since, expect)
            oracle.require(code or not _could_unpark(world), 4, "an attempt computed a result that is parked")
        for name, (_, data) in files.items():
            written.append(folder / name)
            written[-1].write_bytes(data)
        return Ending(0)

    attempt = Attempt(world.store.waiting(Patience(STAGE_IN_PATIENCE)), result, execute=execute)
    outputs = [output.filled({"event": 0}) for output in SHAPES[world.case.shape]]
    try:
        if not attempt.can_skip(expect, was_missing=True):
            attempt.carry_out(
                StagedTask(
                    Command((), folder), outputs, expect, Record(TASK, (), code or "old"), parking=parking
                )
            )
            world.unparked += not written
        if parking:
            parking.forget(TASK)
    except Failure as error:
        oracle.require("is parked" in error.message, 4, f"an attempt failed: {error.message}")
        world.left_parked = True
    except StorageError as error:
        world.left_parked |= result.phase == "stage-out" and not written
        early = not written and world.scheduler.current.faults
        hopeless = world.case.site == "crowded" or world.scheduler.current.has_lost_storage
        oracle.require(early or hopeless, 4, f"an attempt gave up: {error.message}")
    else:
        oracle.claims_done(since)
        world.succeeded = True
    finally:
        for path in written:
            path.unlink()


def _could_unpark(world: World) -> bool:
    """The first parked result is all there, nothing has been retired, and this process has met no fault."""
    if not (world.fallback and world.parked_first) or world.scheduler.current.faults:
        return False
    return world.parked_first <= world.fallback.files and not any(
        "~retired~" in url for url in world.disk.files
    )


def stranded_worker(world: World) -> None:
    """The storage takes no file for longer than a worker with a fallback waits."""
    assert world.fallback
    world.site.outage_ends = world.scheduler.now + OUTAGE
    worker(world)
    world.parked_first, world.left_parked = world.fallback.files, False


def plan(world: World) -> None:
    since = world.oracle.now
    if TASK in survey(world.store, world.workflow).done:
        world.oracle.claims_done(since)
    else:
        world.oracle.claims_unfinished(since)


def repair(world: World) -> None:
    since = world.oracle.now
    found = audit(world.store, world.workflow, "checksum", repair=True)
    if any(finding.kind in ("lost", "size", "checksum") for finding in found.findings):
        world.oracle.claims_unfinished(since)


def clean(world: World) -> None:
    remove(find_leftovers(DeleteGuard(world.store), world.workflow, older_than=0))


def retire(world: World) -> None:
    redo(world.store, world.workflow, [TASK])


def command(work: Callable[[Any], object]) -> Role:
    """A command may always answer that the storage did not."""

    def run(stage: Stage) -> None:
        with suppress(StorageError):
            work(stage)

    return run


ROLES: dict[str, Role] = {
    "worker": worker,
    "stranded worker": stranded_worker,
    "newer code": lambda world: worker(world, "new"),
    "plan": command(plan),
    "repair": command(repair),
    "clean": command(clean),
    "redo": command(retire),
}
