from collections.abc import Sequence
from pathlib import Path
from typing import Any

from srmflow.errors import UsageError
from srmflow.operations.base import Context
from srmflow.operations.outputs import Outputs, caveats, finished_outputs
from srmflow.render.text import json_line
from srmflow.results import coffea
from srmflow.storage.urls import join, resolve


class Urls(Outputs):
    _NOT_IN_JSON = ("warnings", "fileset")
    urls: list[str]
    fileset: dict[str, Any] | None
    """With the format `coffea`. It is then the whole JSON."""

    def __str__(self) -> str:
        return "\n".join(self.urls) if self.fileset is None else json_line(self.fileset)

    def to_json(self) -> dict[str, Any]:
        return super().to_json() if self.fileset is None else self.fileset


def urls(
    context: Context,
    tasks: Sequence[str],
    names: Sequence[str],
    *,
    via: str | None,
    form: str,
    tree: str | None,
) -> Urls:
    if form not in ("lines", "coffea"):
        raise UsageError(f"there is no format {form!r}", "Choose lines or coffea.")
    door = resolve(via, Path.cwd()) if via else None
    fileset = None
    if form == "coffea":
        names = names or ["*.root"]
    with finished_outputs(context, tasks, names) as found:
        door = door or found.store.root
        if form == "coffea":
            with context.progress("Reading") as progress:
                fileset, notes = coffea.fileset(found, door, tree, progress)
            context.warn(*notes)
            addresses = [url for dataset in fileset.values() for url in dataset["files"]]
        else:
            addresses = [join(door, path) for path in found.locations()]
    if addresses and addresses[0].startswith(("srm:", "gsiftp:")):
        context.warn("ROOT and uproot cannot open this protocol. Name another door with --via URL.")
    return Urls(urls=addresses, fileset=fileset, **caveats(context, found, len(addresses)))
