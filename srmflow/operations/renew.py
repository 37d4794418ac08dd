from typing import NamedTuple

from srmflow.operations.base import Context, Result
from srmflow.runners import credential_copies, registry
from srmflow.storage.credentials import Credential


class Renewed(NamedTuple):
    kind: str
    expires: float | None


class Renewal(Result):
    renewed: list[Renewed]


def renew(context: Context) -> Renewal:
    campaign = context.without_tasks()
    fresh: list[Credential] = []
    for folder in registry.live_folders(campaign):
        fresh = credential_copies.renew(folder) or fresh
    text = f"{campaign.spec.name} has no run in the queue that carries a credential."
    if fresh:
        text = f"Jobs now get {' and '.join(one.name for one in fresh)}."
    renewed = [Renewed(one.kind, one.expires) for one in fresh]
    return Renewal(renewed=renewed, warnings=context.warnings, _text=text)
