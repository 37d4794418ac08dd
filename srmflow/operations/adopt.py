from dataclasses import dataclass

from srmflow.maintenance.adoption import adopt as adoption
from srmflow.operations.context import Context
from srmflow.operations.result import Result


@dataclass(frozen=True, kw_only=True)
class Adoption(Result, adoption.AdoptedEvents):
    """The old events that were found, and what became of them."""

    dry_run: bool

    @property
    def exit_status(self) -> int:
        return 0 if self.matched else 1


def adopt(context: Context, *, trust: bool, dry_run: bool, keep_outliers: bool) -> Adoption:
    campaign = context.runnable()
    with context.progress("Adopting") as progress:
        found = adoption.adopt(
            campaign, trust=trust, dry_run=dry_run, keep_outliers=keep_outliers, progress=progress
        )
    if found.adopted and not all(group.is_events for group in campaign.spec.groups):
        context.warn("Steps are not adopted: nothing shows which events their old files were made from.")
    return Adoption(**vars(found), dry_run=dry_run, warnings=context.warnings)
