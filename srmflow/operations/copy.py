from dataclasses import dataclass

from srmflow.operations.context import Context
from srmflow.operations.result import Result
from srmflow.render.text import some
from srmflow.results.copy import campaign as copying
from srmflow.worker.wrap import storage_root


@dataclass(frozen=True, kw_only=True)
class Copy(Result, copying.CopiedFiles):
    """What one run of `copy` did."""

    _target: str

    @property
    def exit_status(self) -> int:
        return 1 if self.failures else 0


def copy(context: Context, to: str, to_manifest: str | None) -> Copy:
    target = storage_root(to, "--to")
    records = "" if to_manifest is None else storage_root(to_manifest, "--to-manifest")
    with context.open_records() as (store, workflow, campaign), context.progress("Copying") as progress:
        made = copying.copy_campaign(store, workflow, target, records, campaign, progress)
    if made.outside:
        context.warn(f"the copy still reads {some(made.outside, 3)}. Give it as a relative path.")
    return Copy(**vars(made), _target=target, warnings=context.warnings)
