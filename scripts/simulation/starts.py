"""What lies on the storage when a schedule starts. Earlier results are made by the real worker."""

import json
from functools import cache, partial
from pathlib import Path

from simulation.actors import ROLES
from simulation.cases import Case
from simulation.chance import Scripted
from simulation.disk import url_of
from simulation.scheduler import Process
from simulation.site import MANIFEST
from simulation.world import Snapshot, World
from srmflow.maintenance.clean import SAFE_AGE
from srmflow.manifest import names

_EPOCH = 1_700_000_000.0


def play_alone(world: World, role: str) -> None:
    """One more command, which meets no fault."""
    world.scheduler.chance = Scripted({}, frozenset())
    world.scheduler.spawn(Process(f"lone {role}", role), partial(ROLES[role], world))
    world.scheduler.run()


@cache
def snapshot(start: str, site: str, shape: str, content: str, scratch: Path) -> Snapshot:
    if start == "empty":
        return Snapshot({}, {}, _EPOCH)
    site = site.replace("crowded", "replaces")
    world = World(Case((), site, start, shape, content), Snapshot({}, {}, _EPOCH), Scripted({}), scratch)
    world.oracle.observe()
    play_alone(world, "worker")
    files = world.disk.files
    record = next(data for url, data in files.items() if url.startswith(MANIFEST))
    last = json.loads(record)["files"][-1]
    upload, final = url_of(last["upload"]), url_of(last["path"])
    stored = final if final in files else upload
    if start == "old files":
        files = {url_of(path): data.upper() for path, data in world.oracle.executions[0].items()}
    elif start == "redone":
        play_alone(world, "redo")
    elif start == "lost":
        del files[stored]
    elif start == "truncated":
        files[stored] = files[stored][:-1]
    elif start == "unplaced":
        files[upload] = files.pop(stored)
    files[url_of(names.beside(last["path"], "upload", world.store.clock.token()))] = b"a dead attempt's"
    return Snapshot(files, world.oracle.executions, _EPOCH + 2 * SAFE_AGE)
