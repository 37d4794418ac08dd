"""What a plan's folder says of its DAG: which scheduler took it, and how it ended."""

import re
from pathlib import Path

from srmflow.runners.condor import layout
from srmflow.runners.condor.tools import Schedd
from srmflow.runners.folder import tail

SCHEDD_FILE = "schedd"
_EVENTS = f"{layout.DAG}.dagman.log"
"""The scheduler writes it, about DAGMan's own job."""
_EVENT = re.compile(r"^(\d{3}) \(\d+\.\d+\.\d+\) .*\n(?:\t(.*))?", re.MULTILINE)
_TERMINATED, _ABORTED = "005", "009"
_GAVE_UP = re.compile(
    r"ERROR: (DAGMan lost track of node \S+|aborting DAG because of bad event|failure to read job log)"
)


def remember(folder: Path, schedd: Schedd) -> None:
    (folder / SCHEDD_FILE).write_text(schedd.name + "\n")


def schedd_of(folder: Path) -> Schedd:
    return Schedd(tail(folder / SCHEDD_FILE).strip())


def was_submitted(folder: Path) -> bool:
    return (folder / _EVENTS).exists()


def may_live(folder: Path) -> bool:
    """It was submitted, and is not known to have left the queue."""
    return was_submitted(folder) and _last_event(folder)[0] not in (_TERMINATED, _ABORTED)


def cut_short(folder: Path) -> str:
    """Why the DAG left the queue before it had come to all of its nodes, or nothing."""
    code, detail = _last_event(folder)
    if code == _ABORTED:
        return f"the DAG was removed: {detail or 'no reason is known'}"
    if code == _TERMINATED and (found := _GAVE_UP.search(tail(folder / f"{layout.DAG}.dagman.out", 1 << 18))):
        return f"the DAG ended early, as it does when the state folder's disk was full: {found[1]}"
    return ""


def _last_event(folder: Path) -> tuple[str, str]:
    """Its code, and the first line of its details."""
    events: list[tuple[str, str]] = _EVENT.findall(tail(folder / _EVENTS))
    return events[-1] if events else ("", "")
