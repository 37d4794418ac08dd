"""The done rule. The worker, `wrap`, the planner and the audit all ask `judge`.

An unrivalled record is judged by sizes. After a race, sizes prove nothing, so the final paths must match one
live record by checksum. On an object store they must have its ETags.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from enum import Enum
from typing import Callable, NamedTuple

from srmflow.manifest import etags, names
from srmflow.manifest.fit import Fit, fit
from srmflow.manifest.history import DROPPED, TAKEN, History, is_among, list_history, read_record
from srmflow.manifest.layout import Target
from srmflow.manifest.names import RecordName
from srmflow.manifest.record import BadRecord, File, NewerFormat, Record
from srmflow.manifest.shortcut import plainly_done
from srmflow.storage import transfer
from srmflow.storage.faults import Fault, StorageError
from srmflow.storage.store import Store


class State(Enum):
    DONE = "done"
    MISSING = "missing"
    """No live record."""
    UNPLACED = "unplaced"
    """Committed, but some uploads await their rename. The next worker finishes that, or replaces them."""
    OUTDATED = "outdated"
    """Recorded for other outputs or, if it is a step, for other code or inputs."""
    DAMAGED = "damaged"
    NEWER = "newer"


class Expectation(NamedTuple):
    """What a task's record must show."""

    targets: Sequence[Target] = ()
    is_current: Callable[[RecordName], bool] | None = None
    """A step is done only for its present fingerprints. Without this, any will do."""
    whole: bool = False
    """The task runs to bring dropped outputs back, so a record that has any will not do."""


class Problem(NamedTuple):
    kind: str
    """lost, size, checksum, unrecorded or bad-record"""
    url: str
    detail: str = ""


class Verdict(NamedTuple):
    """The done rule's answer for one task."""

    state: State
    name: RecordName | None = None
    problems: tuple[Problem, ...] = ()
    stale: bool = False
    """Done, but an output was renamed or added since, or an audit found that an input has changed."""
    undeleted: tuple[str, ...] = ()
    """The final paths of dropped files that still lie under their upload names."""

    @property
    def lacks_a_file(self) -> bool:
        return any(problem.kind == "lost" for problem in self.problems)


Seen = Mapping[str, int]
"""Paths and sizes of the files at a task's targets, looked at after its history was listed."""
Case = tuple[History, Expectation, Seen]


def verdict_of(store: Store, history: History, expect: Expectation, *, patient: bool = False) -> Verdict:
    """`judge` for one task, at a cost that does not grow with the campaign."""
    seen = look(store, expect.targets) if history.unrivalled else {}
    verdict = judge(store, [(history, expect, seen)], patient=patient)[0]
    if patient and verdict.lacks_a_file:  # it may have been dropped since the listing
        removals = list_history(store, history.task).removals
        if len(removals) > len(history.removals):
            return verdict_of(store, history._replace(removals=removals), expect, patient=True)
    return verdict


def judge(store: Store, cases: Sequence[Case], *, patient: bool = False) -> list[Verdict]:
    """The verdict on each case. Records are read only where the listings do not settle it.

    `patient` gives absent files a second look, for a caller that would otherwise compute them again.
    """

    def ask(case: Case) -> Verdict:
        return store.look_until(
            lambda: _from_records(store, *case[:2]), lambda verdict: not (patient and verdict.lacks_a_file)
        )

    quick = [_from_names(*case) for case in cases]
    asked = iter(store.map(ask, [case for case, verdict in zip(cases, quick) if verdict is None]))
    return [verdict or next(asked) for verdict in quick]


def _from_names(history: History, expect: Expectation, seen: Seen) -> Verdict | None:
    if history.newer:
        return None
    if not history.records:
        return Verdict(State.MISSING)
    if (name := history.unrivalled) and not _accepts(history, name, expect):
        return Verdict(State.OUTDATED, name)
    if name := plainly_done(history, expect.targets, seen):
        return _unless_partial(history, expect, Verdict(State.DONE, name, stale=name.token in history.stale))
    return None


def _accepts(history: History, name: RecordName, expect: Expectation) -> bool:
    return expect.is_current is None or (name.token not in history.stale and expect.is_current(name))


def _unless_partial(history: History, expect: Expectation, verdict: Verdict) -> Verdict:
    """The verdict, or OUTDATED if the task runs to bring back outputs that this record has dropped."""
    if expect.whole and verdict.name and history.gone(verdict.name, DROPPED):
        return Verdict(State.OUTDATED, verdict.name)
    return verdict


def _from_records(store: Store, history: History, expect: Expectation) -> Verdict:
    if history.newer:
        return _bad(State.NEWER, store, history, history.newer[0], "was written by a newer srmflow")
    unrivalled = history.unrivalled
    verdicts, candidates = [], [unrivalled] if unrivalled else history.live
    if history.removals:  # a record is not spoiled by its successor if it has no file left to lose
        candidates.sort(key=lambda name: -name.forerunners)
    for name in candidates:
        record = _read(store, history, name)
        verdict = record if isinstance(record, Verdict) else _weigh(store, history, name, record, expect)
        if verdict.state in (State.DONE, State.NEWER):
            return _unless_partial(history, expect, verdict)
        verdicts.append(verdict)
    if verdicts:
        return min(verdicts, key=lambda verdict: len(verdict.problems))
    torn = (_read(store, history, name) for name in history.unretired)
    return next((one for one in torn if isinstance(one, Verdict)), Verdict(State.MISSING))


def _read(store: Store, history: History, name: RecordName) -> Record | Verdict:
    try:
        return read_record(store, history, name)
    except NewerFormat:
        return _bad(State.NEWER, store, history, name, "was written by a newer srmflow")
    except BadRecord:
        return _bad(State.DAMAGED, store, history, name, "is torn, empty, changed or not a record")


def _weigh(store: Store, history: History, name: RecordName, record: Record, expect: Expectation) -> Verdict:
    """Whether one record makes its task done."""
    fits, taken = fit(record, expect.targets), history.gone(name, TAKEN)
    lacking = [file.path for file in record.files if is_among(file.path, taken)]
    if fits is Fit.NOT or any(target.holds(path) for target in expect.targets for path in lacking):
        return Verdict(State.OUTDATED, name)
    if not _accepts(history, name, expect) or (fits is Fit.LOOSELY and expect.is_current):
        return Verdict(State.OUTDATED, name)
    in_place, raced = name.token in history.in_place, name != history.unrivalled
    files = history.kept(name, record)
    found = [_find(store, file) for file in files]
    unplaced = any(path != file.path for file, (path, _) in zip(files, found))
    sizes = {file.path: size for file, (_, size) in zip(files, found) if size is not None}
    by_etag = etags.count(history, sizes)
    # No file at a final path is vouched for by a clear, if that was refused or a rival came after it.
    unvouched = (raced or in_place) and not by_etag
    problems = [
        problem
        for file, (path, size) in zip(files, found)
        if (problem := compare(store, file, path, size, by_checksum=unvouched and path == file.path))
    ]
    if by_etag and not problems:
        wrong = etags.strangers(store, history, name, files, sizes)
        problems = [Problem("checksum", store.url(file.path), "not the recorded bytes") for file in wrong]
    has_rivals = raced or (by_etag and len(history.records) > 1)
    if has_rivals and not (problems or unplaced or in_place):  # one may have made the same bytes, and more
        strays = look(store, expect.targets).keys() - record.sizes.keys()
        problems = [Problem("unrecorded", store.url(path)) for path in sorted(strays)]
    if problems:
        return Verdict(State.DAMAGED, name, tuple(problems))
    if unplaced and not in_place:
        return Verdict(State.UNPLACED, name)
    stale = fits is Fit.LOOSELY or name.token in history.stale
    dropped = [file for file in record.files if in_place and is_among(file.path, history.gone(name, DROPPED))]
    undeleted = tuple(file.path for file in dropped if file.upload and store.stat(file.upload))
    return Verdict(State.DONE, name, (), stale, undeleted)


def _find(store: Store, file: File) -> tuple[str, int | None]:
    """Where a file's bytes lie, and their size. The upload comes first, as renames go from there."""
    if file.upload and (size := store.size(file.upload)) is not None:
        return file.upload, size
    return file.path, store.size(file.path)


def location(store: Store, file: File, *, in_place: bool) -> str:
    """The path of one file of a task that is done."""
    return _find(store, file)[0] if in_place else file.path


def compare(store: Store, file: File, path: str, size: int | None, *, by_checksum: bool) -> Problem | None:
    if size is None:
        return Problem("lost", store.url(path))
    if size != file.size:
        return Problem("size", store.url(path), f"{size} bytes, recorded {file.size}")
    try:
        if by_checksum and (found := transfer.checksum(store, path, size)) != file.adler32:
            return Problem("checksum", store.url(path), f"Adler-32 {found}, recorded {file.adler32}")
    except StorageError as error:
        if error.fault is not Fault.ABSENT:
            raise
        return Problem("lost", store.url(path))
    return None


def _bad(state: State, store: Store, history: History, name: object, detail: str) -> Verdict:
    return Verdict(
        state, None, (Problem("bad-record", store.url(history.path(name)), f"the record {detail}"),)
    )


def look(store: Store, targets: Sequence[Target]) -> dict[str, int]:
    """What stands at some targets, asked by name, in the order in which a commit renames."""
    seen = {}
    for path, _, _ in in_commit_order(targets):
        if path.endswith("/"):
            found = store.walk(path.rstrip("/"), if_any=True).items()
            seen.update({path + name: entry.size for name, entry in found if names.MARK not in name})
        elif (size := store.size(path)) is not None:
            seen[path] = size
    return seen


def in_commit_order(targets: Sequence[Target]) -> list[Target]:
    """The targets with a required file last, so that a reader who finds it knows the renames are done."""
    return sorted(targets, key=lambda target: (not target.optional, not target.path.endswith("/")))
