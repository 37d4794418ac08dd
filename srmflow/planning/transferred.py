"""Takes the digest of the files that HTCondor brings to single tasks, so that an edit of one is noticed."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from srmflow.campaign.shipping import files_of
from srmflow.campaign.software import sha256
from srmflow.manifest import names
from srmflow.planning.until import at_full_count
from srmflow.tasks.workflow import Workflow

_READ_WHOLE = 1 << 20
"""A larger file counts by its size, as a task's own input does: each task may have gigabytes."""


def with_transferred(workflow: Workflow) -> Workflow:
    """The workflow with `Spec.transferred`, also for the events of rounds to come."""
    if not any(group.transferred for group in workflow.spec.groups):
        return workflow
    found, digest_once = {}, cache(_digest)  # all events of a window may get the same file
    whole = at_full_count(workflow)
    for series in whole.series:
        if columns := [whole.render(series, template) for template in series.group.transferred]:
            digests = map(digest_once, zip(*columns, strict=True))
            found[series.prefix] = dict(zip(series.ids(), digests, strict=True))
    return Workflow(replace(workflow.spec, transferred=found), workflow.ledger, workflow.lists)


def _digest(sources: Sequence[str]) -> str:
    """Their folders play no part, so that the campaign can be moved."""
    contents = []
    for name, path in files_of({str(at): Path(source) for at, source in enumerate(sources)}):
        with suppress(OSError):  # its job will say that it is missing
            size = path.stat().st_size
            contents.append((name, sha256(path) if path.is_file() and size <= _READ_WHOLE else size))
    return names.digest(json.dumps(contents))
