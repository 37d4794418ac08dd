"""Puts a plan's archives and images on the storage, unless they are there."""

import logging
import tempfile
from pathlib import Path

from srmflow.campaign.description.contents import software_of
from srmflow.campaign.image_pins import require_pinned
from srmflow.campaign.key_errors import at
from srmflow.campaign.packing import packed_for_storage
from srmflow.campaign.software import digests
from srmflow.errors import UsageError
from srmflow.planning.plan import Plan
from srmflow.storage import transfer
from srmflow.storage.store import Store
from srmflow.tasks.spec import Software
from srmflow.worker import checksummed
from srmflow.worker.software import FOLDER, stored

_log = logging.getLogger(__name__)


def store_software(plan: Plan, *, for_later_rounds: bool = False) -> None:
    spec = plan.campaign.spec
    planned = set(plan.campaign.policies) if for_later_rounds else {node.group for node in plan.nodes}
    for group in spec.groups:
        if group.key in planned:
            require_pinned(group.environment.container)
    needed = {one.digest: one for one in software_of(group for group in spec.groups if group.key in planned)}
    if not needed:
        return
    archives = {group.environment.archive for group in spec.groups}
    with spec.connect() as store:
        for software in needed.values():
            if not any(copy.is_whole(store) for copy in stored(store, software)):
                with at(software.source):
                    _upload(store, software, is_image=software not in archives)


def _upload(store: Store, software: Software, *, is_image: bool) -> None:
    _log.warning("Storing %s, once for all jobs and plans.", software.source)
    source = local = Path(software.source)
    with tempfile.TemporaryDirectory(prefix="srmflow-") as scratch:
        if software.kind != "file":
            local = packed_for_storage(software, Path(scratch), is_image=is_image)
        stored_file = checksummed.send(store, local, FOLDER, software.digest)
    if digests(source, is_image=is_image).today != software.digest:
        transfer.discard(store, stored_file.path)
        raise UsageError("it changed while it was being stored", "Let that work end, and try again.")
