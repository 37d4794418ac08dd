"""What lies on the storage when a schedule starts. Earlier results are made by the real worker."""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path

from simulation.actors import ROLES
from simulation.cases import Case
from simulation.chance import Scripted
from simulation.disk import url_of
from simulation.old_formats import encode_in
from simulation.site import MANIFEST
from simulation.stage import EPOCH
from simulation.world import Snapshot, World
from srmflow.maintenance.clean import SAFE_AGE
from srmflow.manifest import names
from srmflow.manifest.commit import commit
from srmflow.manifest.done import Expectation, in_commit_order
from srmflow.manifest.record import Product, Record, decode

NEIGHBOUR = "events/1"


@cache
def snapshot(start: str, site: str, shape: str, content: str, scratch: Path) -> Snapshot:
    if start == "empty":
        return Snapshot({}, {}, EPOCH)
    start, _, old_format = start.partition(" in ")
    site = site.replace("crowded", "replaces")
    world = World(Case((), site, start, shape, content), Snapshot({}, {}, EPOCH), Scripted({}), scratch)
    world.play_alone(ROLES, "worker")
    files = world.disk.files
    record = next(data for url, data in files.items() if url.startswith(MANIFEST))
    last = json.loads(record)["files"][-1]
    upload, final = url_of(last["upload"] or last["path"]), url_of(last["path"])
    stored = final if final in files else upload
    if start == "old files":
        files = {url_of(path): data.upper() for path, data in world.oracle.executions[0].items()}
    elif start == "redone":
        world.play_alone(ROLES, "redo")
    elif start == "done again":
        world.play_alone(ROLES, "redo")
        world.play_alone(ROLES, "worker")
    elif start == "lost":
        del files[stored]
    elif start == "truncated":
        files[stored] = files[stored][:-1]
    elif start == "unplaced":
        files[upload] = files.pop(stored)
    files[url_of(names.beside(last["path"], "upload", world.store.clock.token()))] = b"a dead attempt's"
    files = in_format_1(files, "old") if old_format else files
    return Snapshot(files, world.oracle.executions, EPOCH + 2 * SAFE_AGE)


@cache
def with_neighbour(
    start: str, site: str, shape: str, content: str, scratch: Path, *, first: bool
) -> Snapshot:
    """The same start, with another event done before or after. A cut can then show that one alone."""
    case = Case((), site.replace("crowded", "replaces"), "empty", shape, listed=True)
    world = World(case, Snapshot({}, {}, EPOCH - 100), Scripted({}), scratch)
    world.oracle.promises = ()
    world.play_alone({"neighbour": _commit_neighbour}, "neighbour")
    begun, files = snapshot(start, site, shape, content, scratch), world.disk.files
    return begun._replace(files=files | begun.files if first else begun.files | files)


def _commit_neighbour(world: World) -> None:
    targets = world.workflow.targets(world.workflow.task(NEIGHBOUR))
    (local := world.scratch / "neighbour").write_bytes(b"a neighbour's")
    products = [
        Product(name + "a", local, path + "a") if path.endswith("/") else Product(name, local, path)
        for path, _, name in in_commit_order(targets)
    ]
    commit(world.store, Record(NEIGHBOUR, (), "old"), products, Expectation(targets))


def in_format_1(files: dict[str, bytes], code: str) -> dict[str, bytes]:
    """The same storage, with its one record in format 1. Markers follow the new id."""
    [url] = (url for url, data in files.items() if url.startswith(MANIFEST) and data.endswith(b"}\n"))
    folder, _, text = url.rpartition("/")
    new = names.parse(text)
    record = replace(decode(new, files[url], url), code=code, basis=names.digest("[]"))
    old, data = encode_in(1, record, new.listed, "0")
    others = {other.replace(new.token, old.token): files[other] for other in files if other != url}
    return {f"{folder}/{old}": data, **others}
