"""Fills a folder as finished workers would have, with real records and sparse outputs."""

import os
import zlib
from pathlib import Path

from srmflow.campaign.load import load_campaign
from srmflow.manifest import names
from srmflow.manifest.record import File, Record
from srmflow.planning.access import bind_seeds, opened
from srmflow.tasks.fingerprints import Fingerprints


def is_missing(event: int) -> bool:
    return event % 100 in (7, 40, 73)


def stock(campaign: Path, size: int) -> None:
    """The campaign's storage must be a file:// URL."""
    checksum = f"{zlib.adler32(bytes(size)):08x}"
    with opened(load_campaign(campaign)) as (store, workflow):
        workflow = bind_seeds(store, workflow)
        root, fingerprints = Path(store.root.removeprefix("file://")), Fingerprints(store, workflow)
        for task in workflow:
            if is_missing(task.number):
                continue
            file = File("out.dat", workflow.targets(task)[0].path, size, checksum)
            basis, outputs = fingerprints.basis(task, (), {}), tuple(workflow.targets(task))
            record = Record(task.id, (file,), task.group.code, basis, workflow.seed(task), outputs=outputs)
            name, data = record.encode(names.ALONE, "0")
            _write(root / names.locate(task.id)[0] / str(name), data)
            _write(root / file.path, b"")
            os.truncate(root / file.path, size)


def _write(path: Path, data: bytes) -> None:
    if not path.parent.exists():
        path.parent.mkdir(parents=True)
    path.write_bytes(data)
