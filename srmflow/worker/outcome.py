"""What one check found."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from srmflow.storage.faults import Fault, StorageError

_OWN_CHECK = {Fault.CLIENT: "client", Fault.CREDENTIAL: "credential"}


@dataclass(frozen=True)
class CheckResult:
    """One line of `srmflow check`."""

    check: str
    status: Literal["ok", "warning", "failure"]
    message: str
    remedy: str = ""


def storage_failure(check: str, error: StorageError) -> CheckResult:
    """The outcome for a storage error. One of the client or the credential goes by that name."""
    return CheckResult(_OWN_CHECK.get(error.fault, check), "failure", error.message, error.remedy)
