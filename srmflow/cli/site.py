"""For the commands that work on a campaign's storage, or on a bare `--storage` that `wrap` filled."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from srmflow.cli import options
from srmflow.errors import UsageError

if TYPE_CHECKING:
    from srmflow.storage.store import Store
    from srmflow.tasks.workflow import Workflow

Storage = Annotated[
    str | None, typer.Option(metavar="URL", help="Work on this storage, with no campaign file.")
]
Manifest = Annotated[
    str | None, typer.Option(metavar="URL", help="With --storage: where the records lie, if elsewhere.")
]


def bare_store(
    storage: str, manifest: str | None, connections: int | None
) -> AbstractContextManager["Store"]:
    from srmflow.storage.settings import Transfer
    from srmflow.storage.store import connect
    from srmflow.worker.wrap import manifest_root, storage_root

    return connect(
        storage_root(storage), Transfer(connections or Transfer.connections), manifest_root(manifest)
    )


@contextmanager
def opened_site(
    file: Path, storage: str | None, manifest: str | None, connections: int | None
) -> Iterator[tuple["Store", "Workflow | None"]]:
    from srmflow.manifest.names import ROOT
    from srmflow.planning.access import opened

    if storage is None:
        if manifest is not None:
            raise UsageError("--manifest needs --storage", "A campaign file has the key `manifest`.")
        with opened(options.load(file, connections)) as site:
            yield site
        return
    if file != options.DEFAULT_FILE:
        raise UsageError("--storage and --campaign both name a storage", "Give one of them.")
    with bare_store(storage, manifest, connections) as store:
        if store.stat(ROOT) is None:
            raise UsageError(
                f"there is no manifest at {store.url(ROOT)}",
                "Give the --storage and --manifest that `wrap` was given.",
            )
        yield store, None
