from collections import Counter
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from srmflow.cli import options, terminal
from srmflow.operations.context import Context
from srmflow.operations.result import Result
from srmflow.render.text import count, some

if TYPE_CHECKING:
    from srmflow.operations.audit import Audit

_NOT_CHECKED = {
    "list": "Not checked: the content of files and records. `--level checksum` compares checksums.",
    "checksum": "Not checked: the bytes behind the server's checksums, which it may have cached. "
    "`--level read` reads them.",
    "read": "Not checked: whether the payload's answer is right, and other replicas of each file.",
}
_REPAIR = "`srmflow audit --repair` retires the records of damaged results, so that they are run again."
_REMEDIES = {
    "unrecorded": "Unrecorded files count for nothing. `srmflow adopt` records them; a run sets them aside.",
    "orphan": "Orphans are left alone. Put their tasks back, or retire them with `srmflow redo --storage`.",
    "duplicate": "Give each task its own paths and seed, then `srmflow redo` the duplicates.",
    "input": "Once `--repair` has marked the readers of a changed input, run `srmflow redo --stale`.",
}


@options.command(storage=True)
def audit(
    context: Context,
    level: Annotated[
        Literal["list", "checksum", "read"],
        typer.Option(help="Compare sizes, the server's checksums, or the bytes themselves."),
    ] = "checksum",
    repair: Annotated[
        bool, typer.Option("--repair", help="Retire bad records, so that the next plan redoes their tasks.")
    ] = False,
) -> Result:
    """Hold the manifest against the storage. Exits with 1 if it finds anything, or cannot check a file.

    \b
    srmflow audit
    srmflow audit --level read --repair
    srmflow audit --storage root://se.example.org//store/me/run1 --json
    """
    from srmflow.operations.audit import audit

    result = audit(context, level, repair=repair)
    _show(result)
    terminal.tell(*_notes(result, repair))
    return result


def _show(result: "Audit") -> None:
    for task, kind, url, detail in result.findings:
        terminal.say(f"{task or '-'}: {kind}: {url}" + (f" ({detail})" if detail else ""))
    kinds = Counter(finding.kind for finding in result.findings)
    found = ", ".join(f"{number:,} {kind}" for kind, number in kinds.items()) or "no findings"
    if result.unverified or result.unasked_inputs:
        found += f", and {count(result.unverified + result.unasked_inputs, 'file')} could not be checked"
    terminal.say(f"Audited {count(result.checked, 'task')} at level {result.level}: {found}.")


def _notes(result: "Audit", repair: bool) -> list[str]:
    kinds = {finding.kind for finding in result.findings}
    notes = [_NOT_CHECKED[result.level]]
    if result.unread:
        what = "content" if result.level == "list" else "seeds"
        notes.append(f"Nor the {what} of {count(result.unread, 'record')}: `--level read` reads all.")
    if result.unverified:
        files = count(result.unverified, "file")
        notes.append(f"Only the size of {files} was checked: they are only on tape. Recall them first.")
    if result.unasked_inputs:
        notes.append(f"Not compared, for lack of an answer: {count(result.unasked_inputs, 'input')}.")
    if result.pending:
        notes.append(f"Not judged, since their commit is not complete: {some(result.pending)}.")
    if result.debris:
        notes.append(f"{count(result.debris, 'leftover file')} beside the outputs: see `srmflow clean`.")
    if result.retired:
        notes.append(f"Retired the bad records of {some(result.retired)}. The next plan takes it from there.")
    elif not repair and kinds - _REMEDIES.keys():
        notes.append(_REPAIR)
    return notes + [remedy for kind, remedy in _REMEDIES.items() if kind in kinds]
