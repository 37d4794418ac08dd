"""How a schedule of a chain starts, and what must hold at its end."""

from functools import cache
from pathlib import Path

from simulation.chain.actors import ROLES, plan
from simulation.chain.cases import SHAPES, Chain
from simulation.chain.world import Snapshot, World
from simulation.chance import Scripted
from simulation.stage import EPOCH
from simulation.starts import in_format_1
from srmflow.maintenance.clean import SAFE_AGE


@cache
def snapshot(start: str, site: str, shape: str, repeats: bool, scratch: Path) -> Snapshot:
    """Made by the real jobs and commands, before the campaign has `temp`."""
    case = Chain((), site, start, shape, temp=False, repeats=repeats)
    world = World(case, Snapshot({}, [], EPOCH), Scripted({}), scratch)
    world.oracle.promises = ()  # a failure here would have no seed, and the schedules do all this too
    jobs = [f"job {group.name}" for group in SHAPES[shape]]
    for role in jobs[: {"empty": 0, "produced": 1, "format 1": 1, "half read": len(jobs) - 1}.get(start)]:
        world.play_alone(ROLES, role)
    whole = dict(world.disk.files)
    if start in ("dropped", "needed again", "only marked"):
        world.play_alone(ROLES, "drop")
    if start in ("needed again", "only marked"):
        world.play_alone(ROLES, "redo reader")
    files = world.disk.files
    remake = plan(world).remake
    if start == "only marked":
        files = whole | files
    elif start == "format 1":
        files = in_format_1(files, "c1")
    return Snapshot(files, world.oracle.executions, EPOCH + 2 * SAFE_AGE, remake)


def check_the_end(world: World) -> None:
    """Whatever is left, one healthy run finishes the campaign, and no spent file outlasts it."""
    oracle = world.oracle
    world.all_ran = False
    world.play_alone(ROLES, "run")
    oracle.require(world.all_ran, 4, "a job of a healthy run failed")
    if not world.case.temp:
        world.play_alone(ROLES, "drop")
    after = plan(world)
    oracle.require(not after.nodes, 4, "a healthy run left work for the next")
    oracle.check_finished(after.survey.done if after.survey else {})
