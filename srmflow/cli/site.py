"""For the commands that work on a campaign's storage, which a campaign file or `--storage` names."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from srmflow.cli import options
from srmflow.errors import UsageError

if TYPE_CHECKING:
    from srmflow.campaign.model import Campaign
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


def _check(file: Path, storage: str | None, manifest: str | None) -> None:
    if storage is None and manifest is not None:
        raise UsageError("--manifest needs --storage", "A campaign file has the key `manifest`.")
    if storage is not None and file != options.DEFAULT_FILE:
        raise UsageError("--storage and --campaign both name a storage", "Give one of them.")


def campaign_of(
    file: Path, storage: str | None, manifest: str | None, connections: int | None = None
) -> "Campaign":
    """From its file, or as its storage describes it."""
    _check(file, storage, manifest)
    if storage is None:
        return options.load(file, connections)
    from srmflow.campaign.description import campaign_on

    with bare_store(storage, manifest, connections) as store:
        return campaign_on(store)


@contextmanager
def opened_campaign(
    file: Path, storage: str | None, manifest: str | None, connections: int | None
) -> Iterator[tuple["Store", "Workflow | None", "Campaign | None"]]:
    """Like `opened_site`, but it heeds a storage's description of its campaign."""
    from srmflow.campaign.description import campaign_on, is_described
    from srmflow.planning.access import opened

    if storage is None:
        campaign = campaign_of(file, storage, manifest, connections)
    else:
        with opened_site(file, storage, manifest, connections) as (store, _):
            if not is_described(store):
                yield store, None, None
                return
            campaign = campaign_on(store)
    with opened(campaign) as (store, workflow):
        yield store, workflow, campaign


@contextmanager
def opened_site(
    file: Path, storage: str | None, manifest: str | None, connections: int | None
) -> Iterator[tuple["Store", "Workflow | None"]]:
    from srmflow.manifest.names import ROOT
    from srmflow.planning.access import opened

    _check(file, storage, manifest)
    if storage is None:
        with opened(options.load(file, connections)) as site:
            yield site
        return
    with bare_store(storage, manifest, connections) as store:
        if store.stat(ROOT) is None:
            raise UsageError(
                f"there is no manifest at {store.url(ROOT)}",
                "Check --storage, and give --manifest if the records lie elsewhere.",
            )
        yield store, None
