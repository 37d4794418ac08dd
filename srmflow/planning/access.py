"""Opens a campaign's storage, and lays out its tasks with the seeds that they have there."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from srmflow.campaign.model import Campaign
from srmflow.storage.store import Store
from srmflow.tasks import ledger
from srmflow.tasks.workflow import Workflow

Progress = Callable[[int, int], None]
"""Told how much of a long operation is done, and how much there is. Any thread may call it."""


def silent(done: int, total: int) -> None:
    """A `Progress` for callers that show none."""


@contextmanager
def opened(campaign: Campaign) -> Iterator[tuple[Store, Workflow]]:
    """Binds no seed. Call `bind_seeds` before recording a result."""
    spec = campaign.spec
    with spec.connect() as store:
        yield store, Workflow(spec, ledger.foresee(ledger.load(store), spec))


def bind_seeds(store: Store, workflow: Workflow) -> Workflow:
    """The workflow, once its seeds are on the storage."""
    if not workflow.ledger.foreseen:
        return workflow
    return Workflow(workflow.spec, ledger.publish(store, workflow.spec))
