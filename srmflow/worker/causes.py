"""Why an attempt can fail: each cause has an exit status, someone to blame, and a remedy."""

from __future__ import annotations

import errno
from typing import NamedTuple

from srmflow.errors import SrmflowError
from srmflow.storage.faults import REMEDIES, Fault, StorageError


class Cause(NamedTuple):
    name: str
    status: int
    """The worker's exit status. 0 for what only the scheduler can see."""
    blame: str
    """payload, campaign, storage, credential, machine or scheduler"""
    permanent: bool
    """Another attempt would fail alike, so there is none."""
    remedy: str


_RERUN = "Read the end of what it printed, and run the task here to debug it."
_ALL = (
    Cause("usage", 2, "campaign", True, "Correct the worker's arguments."),
    Cause("payload", 10, "payload", False, _RERUN),
    Cause("signal", 11, "payload", False, f"The payload crashed or was killed. {_RERUN}"),
    Cause(
        "cannot-start", 12, "payload", False, "Check `command`, `ship`, the #! line and the executable bit."
    ),
    Cause("missing-output", 13, "payload", False, "Correct the payload, or mark the output `optional`."),
    Cause("empty-output", 14, "payload", False, "Correct the payload, or mark the output `allow_empty`."),
    Cause("invalid-output", 15, "payload", False, _RERUN),
    Cause("time", 16, "payload", False, "Raise `max_runtime`, or find out why the payload hangs."),
    Cause(
        "checkpoints", 17, "payload", True, "Raise `limit` in `checkpoint`, or find out why it never ends."
    ),
    Cause("memory", 18, "payload", False, "Raise `memory` under [resources], or `request_memory`."),
    Cause("missing-input", 20, "campaign", True, "Put the input on the storage, or correct its path."),
    Cause("parents", 21, "campaign", True, "Finish the parents, `exclude` them, or lower `min_complete`."),
    Cause("identity", 22, "campaign", True, "Plan again: the campaign no longer matches its storage."),
    Cause("manifest", 23, "storage", True, "Run `srmflow audit`, with the newest srmflow."),
    Cause("dropped", 24, "campaign", True, "Submit again: the next plan makes the deleted files again."),
    Cause("mixture", 27, "campaign", True, "See `srmflow diff`, and then `accept` or `redo --stale`."),
    Cause("storage", 30, "storage", False, REMEDIES[Fault.TRANSIENT]),
    Cause("corrupt", 31, "storage", False, REMEDIES[Fault.CORRUPT]),
    Cause("permission", 32, "storage", True, REMEDIES[Fault.PERMISSION]),
    Cause("quota", 33, "storage", True, REMEDIES[Fault.QUOTA]),
    Cause("credential", 34, "credential", False, REMEDIES[Fault.CREDENTIAL]),
    Cause("tape", 35, "storage", True, REMEDIES[Fault.OFFLINE]),
    Cause("client", 40, "machine", False, REMEDIES[Fault.CLIENT]),
    Cause("disk", 41, "machine", False, REMEDIES[Fault.LOCAL_DISK]),
    Cause(
        "python", 42, "machine", False, "Set SRMFLOW_PYTHON to Python 3.9 or later, or avoid that machine."
    ),
    Cause("environment", 43, "machine", False, "Correct `[environment]`, or avoid machines that lack it."),
    Cause("system", 44, "machine", False, "Mend what the message names, or avoid that machine."),
    Cause("interrupted", 50, "scheduler", False, "Submit again."),
    Cause("internal", 51, "machine", False, "This is a fault in srmflow or the machine. Please report it."),
    Cause("held", 0, "scheduler", False, "Read the hold reason, and ask the pool's admins if it is unclear."),
    Cause("no-match", 0, "scheduler", True, "Relax the requests or `requirements`, or raise `max_idle`."),
    Cause("restarts", 0, "scheduler", False, "The job kept failing to start. Ask the pool's admins."),
    Cause("submit", 0, "scheduler", True, "Correct what the scheduler refused in its table."),
    Cause("downtime", 0, "storage", False, "The run waits for the storage, for up to `max_idle`."),
    Cause("removed", 0, "scheduler", False, "Submit again."),
)
CAUSES = {cause.name: cause for cause in _ALL}

_OF_FAULT = {
    Fault.CORRUPT: "corrupt",
    Fault.CREDENTIAL: "credential",
    Fault.PERMISSION: "permission",
    Fault.QUOTA: "quota",
    Fault.OFFLINE: "tape",
    Fault.LOCAL_DISK: "disk",
    Fault.CLIENT: "client",
}


class Failure(SrmflowError):
    def __init__(self, cause: str, message: str, remedy: str = "") -> None:
        super().__init__(message, remedy or CAUSES[cause].remedy)
        self.cause = cause


def cause_of(error: StorageError | OSError) -> str:
    if isinstance(error, OSError):
        return "disk" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "system"
    return _OF_FAULT.get(error.fault, "storage")
