"""`undescribe`: takes the campaign file and the scripts that earlier runs stored off the storage."""

from srmflow.campaign.description.reading import stored_scripts
from srmflow.campaign.description.writing import remove_scripts
from srmflow.campaign.known_versions import KnownVersions
from srmflow.errors import SrmflowError, UsageError
from srmflow.operations.base import Context, Result
from srmflow.planning.access import opened
from srmflow.render.text import count, size


class Undescribed(Result):
    files: tuple[str, ...]
    """The URLs of the stored files that show commands, variables or scripts."""
    bytes: int
    deleted: bool


def undescribe(context: Context, *, yes: bool) -> Undescribed:
    """Remove them. Old versions go into the state folder first, so `diff` and `trace` still know them."""
    campaign = context.runnable()
    if campaign.describe:
        raise UsageError(
            "the campaign says `describe = true`, so the next run would store its scripts again",
            f"Remove that line from {campaign.file.name}.",
        )
    with opened(campaign) as (store, workflow):
        found = stored_scripts(store)
        if found and yes:
            try:
                KnownVersions(campaign, store).keep_described()
            except (SrmflowError, OSError) as error:
                context.warn(f"`srmflow diff` will not know all earlier versions: {error}")
            remove_scripts(store, campaign, workflow.spec)
    files, total = tuple(store.url(one.path) for one in found), sum(one.stored_size for one in found)
    what = f"{count(len(files), 'file')} ({size(total)}) with the campaign's file and scripts"
    text = "The storage shows no command, variable or script of this campaign."
    if files:
        text = f"Removed {what}." if yes else f"Would remove {what}. Pass --yes to do so."
    return Undescribed(
        files=files, bytes=total, deleted=yes and bool(files), warnings=context.warnings, _text=text
    )
