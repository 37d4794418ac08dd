from dataclasses import dataclass

from srmflow.maintenance.audit import audit as auditing
from srmflow.operations.context import Context
from srmflow.operations.result import Result


@dataclass(frozen=True, kw_only=True)
class Audit(Result, auditing.AuditFindings):
    """Where the storage and the records disagree."""

    _NOT_IN_JSON = ("debris", "unread", "unasked_inputs")

    @property
    def exit_status(self) -> int:
        return 0 if self.whole else 1


def audit(context: Context, level: str, *, repair: bool) -> Audit:
    with context.open_records() as (store, workflow, _), context.progress("Audit") as progress:
        found = auditing.audit(store, workflow, level, repair=repair, progress=progress)
    return Audit(**vars(found), warnings=context.warnings)
