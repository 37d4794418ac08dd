"""Keeps a campaign from taking another's results for its own, where the ledger names no owner."""

from __future__ import annotations

from srmflow.storage.store import Store
from srmflow.tasks.fingerprints import has_code_of
from srmflow.tasks.ledger import IdentityError
from srmflow.tasks.listings import list_histories
from srmflow.tasks.workflow import Workflow


def refuse_unclaimed(store: Store, workflow: Workflow) -> None:
    """Refuse a storage of format 1, which names no owner, unless this campaign's code made an event there."""
    spec = workflow.spec
    if not workflow.ledger.unclaimed or spec.renamed_from or spec.described:
        return
    events = [series for series in workflow.series if series.group.is_events]
    is_ours = [
        has_code_of(task, name)
        for series, histories in zip(events, list_histories(store, events))
        for task, history in zip(series, histories)
        for name in history.records
    ]
    if is_ours and not any(is_ours):
        raise IdentityError(
            f"{spec.storage} does not say which campaign it belongs to, and no event there was made by "
            f"the code of {spec.name!r}",
            f'If the results are this campaign\'s, write renamed_from = "{spec.name}" below `name`. '
            "If not, give it a `storage` folder of its own.",
        )
