from collections.abc import Iterator

from srmflow.operations.base import Context, Result
from srmflow.render.text import count, size, some
from srmflow.results.copy import campaign as copying
from srmflow.worker.wrap import storage_root

_SHOWN = 20
"""Files that were not copied. `--json` has them all."""


class Copy(Result, copying.CopiedFiles):
    """What one run of `copy` did."""


def copy(context: Context, to: str, to_manifest: str | None) -> Copy:
    target = storage_root(to, "--to")
    records = "" if to_manifest is None else storage_root(to_manifest, "--to-manifest")
    with context.open_records() as (store, workflow, campaign), context.progress("Copying") as progress:
        made = copying.copy_campaign(store, workflow, target, records, campaign, progress)
    if made.outside:
        context.warn(f"the copy still reads {some(made.outside, 3)}. Give it as a relative path.")
    return Copy(
        **vars(made),
        warnings=context.warnings,
        exit_status=1 if made.failures else 0,
        _text="\n".join(_lines(made, target)),
        _hints=list(_hints(made)),
    )


def _lines(made: copying.CopiedFiles, target: str) -> Iterator[str]:
    for one in made.failures[:_SHOWN]:
        yield f"{one.task or 'no task'}: {one.kind}: {one.url} ({one.detail})"
    direct = f", {made.third_party:,} of them from server to server" if made.third_party else ""
    yield f"Copied {count(made.files, 'file')} ({size(made.bytes)}){direct}."
    if made.failures:
        yield f"{target} lacks {count(len(made.failures), 'file')}."
    else:
        yield f"{target} is up to date: {made.changed:,} of {made.tasks:,} recorded tasks changed."


def _hints(made: copying.CopiedFiles) -> Iterator[str]:
    kinds = {one.kind for one in made.failures}
    if "tape" in kinds:
        yield "The files on tape are being recalled. Run this again later."
    if kinds & {"lost", "checksum", "bad-record"}:
        yield "Mend the source with `srmflow audit --repair` and a run. Then copy again."
    if "linked" in kinds:
        yield (
            "Files that were there already have the very time of the source's, so they may be links. "
            "Name a new folder, or `touch` them if they are copies."
        )
    if made.set_aside:
        yield f"What stood at {some(made.set_aside, 3)} has a hidden name now: see `clean --set-aside`."
    if made.spared:
        yield f"The copy keeps what `drop` has deleted here since: {some(made.spared, 3)}."
