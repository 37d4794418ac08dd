"""Stores a campaign's description, and removes earlier ones that show its scripts."""

import gzip
import json
import logging
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from srmflow.campaign.description.contents import contents_of
from srmflow.campaign.description.reading import (
    DESCRIPTIONS,
    WITHDRAWN,
    holds_scripts,
    newest_first,
    stored_scripts,
)
from srmflow.campaign.model import Campaign
from srmflow.errors import SrmflowError
from srmflow.manifest import names
from srmflow.storage.store import Store
from srmflow.tasks.spec import Spec
from srmflow.worker import checksummed
from srmflow.worker.checksummed import ChecksummedFile

_log = logging.getLogger(__name__)


def describe(store: Store, campaign: Campaign, spec: Spec) -> None:
    """Store a description, unless the newest says the same. No run depends on it, so a failure only warns.

    `spec` is the workflow's, which has what other campaigns feed into this one.
    """
    try:
        listed = checksummed.listed(store, DESCRIPTIONS)
        changed = _store(store, replace(campaign, spec=spec), listed)
    except (SrmflowError, OSError) as error:
        _log.warning("warning: the campaign could not be described on its storage: %s", error)
        return
    wants_none = campaign.describe is False or (campaign.describe is None and changed)
    if wants_none and any(map(holds_scripts, listed)):
        _log.warning(
            "warning: the storage still shows this campaign's earlier file and scripts. "
            "`srmflow undescribe` removes them."
        )


def _store(store: Store, campaign: Campaign, listed: Sequence[ChecksummedFile]) -> bool:
    """Store a description unless the newest says the same. Returns whether it did."""
    newest = next(newest_first(store, listed), None)
    contents = None if campaign.describe is False else contents_of(campaign)
    digest = contents.digest if contents else WITHDRAWN
    number, _, stored_digest = newest.label.partition("~") if newest else ("0", "", WITHDRAWN)
    if digest == stored_digest:
        return False
    with tempfile.TemporaryDirectory(prefix="srmflow-") as scratch:
        archive, packed = Path(scratch, "files.zip"), Path(scratch, "json")
        fields: dict[str, Any] = contents.screened(archive) if contents else {}
        label = fields.get("files")
        if label and not any(one.label == label and one.is_whole(store) for one in listed):
            checksummed.send(store, archive, DESCRIPTIONS, label)
        for name, reason in list(fields.get("left_out", {}).items())[:5]:
            _log.warning("warning: the storage keeps no copy of %r: %s", name, reason)
        packed.write_bytes(gzip.compress(json.dumps({"format": names.FORMAT, **fields}).encode(), 3))
        checksummed.send(store, packed, DESCRIPTIONS, f"{int(number) + 1}~{digest}")
    return True


def remove_scripts(store: Store, campaign: Campaign, spec: Spec) -> None:
    """Delete the descriptions that show scripts, after storing today's, so that readers always find one."""
    _store(store, replace(campaign, spec=spec), checksummed.listed(store, DESCRIPTIONS))
    for stored_file in sorted(stored_scripts(store), key=lambda one: one.label.startswith("files~")):
        store.remove(stored_file.path)
