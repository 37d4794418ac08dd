"""The pictures among the outputs of a campaign's last steps, for the report."""

import posixpath
import tempfile
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from srmflow.results.outputs import Finished, FinishedOutput
from srmflow.storage import transfer
from srmflow.storage.faults import OF_ONE_FILE, StorageError
from srmflow.storage.store import Store
from srmflow.tasks.survey import Survey

MEDIA_TYPES = {".png": "image/png", ".svg": "image/svg+xml", ".gif": "image/gif", ".webp": "image/webp"}
MEDIA_TYPES |= {".jpg": "image/jpeg", ".jpeg": "image/jpeg", ".pdf": "application/pdf"}
MAX_FIGURES = 24
MAX_BYTES = 2_000_000
"""Of one figure, so that the page can still be mailed."""


class Figure(NamedTuple):
    output: FinishedOutput
    media_type: str
    content: bytes
    lacking: str = ""
    """Why there is no content."""


def last_figures(store: Store, state: Survey) -> tuple[list[Figure], bool]:
    """The first few, those of the last steps first, and whether there may be more."""
    spec = state.workflow.spec
    used = {parent.name for group in spec.groups for parent in spec.parents_of(group)}
    drawing = [
        series
        for series in state.workflow.series
        if not series.level and (series.group.name not in used or not series.group.per_event)
        if any(output.is_tree or _media_type(output.to) for output in series.outputs)
    ]
    drawing.sort(key=lambda series: (series.group.per_event, series.group.name in used))
    done = (task for series in drawing for task in series if task.id in state.done)
    found = Finished(store, state, list(islice(done, MAX_FIGURES + 1)), (), ())
    outputs = [output for output in found.outputs() if _media_type(output.path)]
    return store.map(lambda output: _fetch(store, output), outputs[:MAX_FIGURES]), len(outputs) > MAX_FIGURES


def _media_type(path: str) -> str:
    return MEDIA_TYPES.get(posixpath.splitext(path)[1].lower(), "")


def _fetch(store: Store, output: FinishedOutput) -> Figure:
    figure = Figure(output, _media_type(output.path), b"")
    if output.size > MAX_BYTES:
        return figure._replace(lacking=f"it is larger than {MAX_BYTES // 10**6} MB")
    with tempfile.TemporaryDirectory(prefix="srmflow-") as scratch:
        try:
            transfer.download(store, output.url, Path(scratch, "figure"), output.size, output.checksum)
        except StorageError as error:
            if error.fault not in OF_ONE_FILE:
                raise
            return figure._replace(lacking=error.message)
        return figure._replace(content=Path(scratch, "figure").read_bytes())
