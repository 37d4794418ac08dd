from collections import Counter
from collections.abc import Iterator

from srmflow.maintenance.audit import audit as auditing
from srmflow.operations.base import Context, Result
from srmflow.render.text import by_kind, count, some

_NOT_CHECKED = {
    "list": "Not checked: the content of files and records. `--level checksum` compares checksums.",
    "checksum": "Not checked: the bytes behind the server's checksums, which it may have cached. "
    "`--level read` reads them.",
    "read": "Not checked: whether the payload's answer is right, and other replicas of each file.",
}
_REMEDIES = {
    "unrecorded": "Unrecorded files count for nothing. `srmflow adopt` records them; a run hides them.",
    "orphan": "Orphans are left alone. Put their tasks back, or give them up with `srmflow redo --storage`.",
    "duplicate": "Give each task its own paths and seed, then `srmflow redo` the duplicates.",
    "input": "Once `--repair` has marked the readers of a changed input, run `srmflow redo --stale`.",
}


class Audit(Result, auditing.AuditFindings):
    """Where the storage and the records disagree."""

    _NOT_IN_JSON = ("warnings", "debris", "unread", "unasked_inputs")


def audit(context: Context, level: str, *, repair: bool) -> Audit:
    with context.open_records() as (store, workflow, _), context.progress("Audit") as progress:
        found = auditing.audit(store, workflow, level, repair=repair, progress=progress)
    return Audit(
        **vars(found),
        warnings=context.warnings,
        exit_status=0 if found.whole else 1,
        _text="\n".join(_lines(found)),
        _hints=list(_hints(found, repair)),
    )


def _lines(found: auditing.AuditFindings) -> Iterator[str]:
    for task, kind, url, detail in found.findings:
        yield f"{task or '-'}: {kind}: {url}" + (f" ({detail})" if detail else "")
    verdict = by_kind(Counter(finding.kind for finding in found.findings)) or "no findings"
    if unchecked := found.unverified + found.unasked_inputs:
        verdict += f", and {count(unchecked, 'file')} could not be checked"
    yield f"Audited {count(found.checked, 'task')} at level {found.level}: {verdict}."


def _hints(found: auditing.AuditFindings, repair: bool) -> Iterator[str]:
    kinds = {finding.kind for finding in found.findings}
    yield _NOT_CHECKED[found.level]
    if found.unread:
        what = "content" if found.level == "list" else "seeds"
        yield f"Nor the {what} of {count(found.unread, 'record')}: `--level read` reads all."
    if found.unverified:
        files = count(found.unverified, "file")
        yield f"Only the size of {files} was checked: they are only on tape. Recall them first."
    if found.unasked_inputs:
        yield f"Not compared, for lack of an answer: {count(found.unasked_inputs, 'input')}."
    if found.pending:
        yield f"Not judged, since their commit is not complete: {some(found.pending)}."
    if found.debris:
        yield f"{count(found.debris, 'leftover file')} beside the outputs: see `srmflow clean`."
    if found.retired:
        yield f"The bad records of {some(found.retired)} no longer count. Run the campaign again."
    elif not repair and kinds - _REMEDIES.keys():
        yield "`srmflow audit --repair` counts the damaged results as missing, so that they are run again."
    yield from (remedy for kind, remedy in _REMEDIES.items() if kind in kinds)
