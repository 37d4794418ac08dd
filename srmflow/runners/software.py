"""Puts a plan's archives and images on the storage, unless they are there."""

import logging
import tempfile
from pathlib import Path

from srmflow.campaign.description import software_of
from srmflow.campaign.key_errors import at
from srmflow.campaign.software import contents, digest
from srmflow.errors import UsageError
from srmflow.planning.plan import Plan
from srmflow.storage import transfer
from srmflow.storage.store import Store
from srmflow.tasks.spec import Software
from srmflow.worker import archives, checksummed
from srmflow.worker.software import FOLDER, stored

_log = logging.getLogger(__name__)


def store_software(plan: Plan) -> None:
    spec, planned = plan.campaign.spec, {node.group for node in plan.nodes}
    needed = {one.digest: one for one in software_of(group for group in spec.groups if group.key in planned)}
    if not needed:
        return
    with spec.connect() as store:
        for software in needed.values():
            if not any(copy.is_whole(store) for copy in stored(store, software)):
                with at(software.source):
                    _upload(store, software)


def _upload(store: Store, software: Software) -> None:
    _log.warning("Storing %s, once for all jobs and plans.", software.source)
    source = local = Path(software.source)
    with tempfile.TemporaryDirectory(prefix="srmflow-") as scratch:
        if software.kind == "folder":
            local = Path(scratch, "software.tgz")
            try:
                archives.pack(source, (name for name, _ in contents(source)), local, compressed=True)
            except OSError as error:
                raise UsageError(f"cannot pack it: {error}", "Set TMPDIR to a folder with room.") from None
        elif software.kind != "file":
            archives.check(source, software.kind)
        stored_file = checksummed.send(store, local, FOLDER, software.digest)
    if digest(source) != software.digest:
        transfer.discard(store, stored_file.path)
        raise UsageError("it changed while it was being stored", "Let that work end, and try again.")
