"""One task's records, held against its files."""

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

from srmflow.maintenance.recorded import TaskRecords
from srmflow.manifest import etags
from srmflow.manifest.done import Case, Expectation, Problem, State, compare, judge, location
from srmflow.manifest.history import TAKEN
from srmflow.manifest.names import RecordName
from srmflow.manifest.record import File, NewerFormat
from srmflow.storage import transfer, urls
from srmflow.storage.faults import Fault, StorageError
from srmflow.storage.store import Store


class Level(StrEnum):
    LIST = "list"
    CHECKSUM = "checksum"
    READ = "read"


class Examination(NamedTuple):
    """What the audit found of one task."""

    problems: tuple[Problem, ...] = ()
    condemned: tuple[tuple[RecordName, bool], ...] = ()
    """The records that a repair retires, and whether each is torn."""
    unverified: int = 0
    """Files of which only the size could be compared."""
    pending: bool = False
    """Committed, with renames still to come."""
    may_be_uploading: bool = False
    """On an object store a record comes before its files. The task is unfinished without being retired."""


def examine(store: Store, stored: TaskRecords, sizes: Mapping[str, int], level: Level) -> Examination:
    """Examine one task. Whatever the listings' `sizes` do not confirm is asked for by name."""
    history = stored.history
    bad = {name: error for name, error in stored.bad.items() if name in history.unretired}
    flaws: dict[object, str] = {name: error.message for name, error in bad.items()}
    flaws |= dict.fromkeys(history.newer, "was written by a newer srmflow")
    problems = [_bad_record(store.url(history.path(name)), why) for name, why in flaws.items()]
    if history.newer or any(isinstance(error, NewerFormat) for error in stored.bad.values()):
        return Examination(tuple(problems))
    found = _examine_files(store, stored, sizes, level) if stored.live else Examination()
    to_retire = history.unretired if found.problems and not found.may_be_uploading else list(bad)
    condemned = [(name, name.token in history.torn) for name in to_retire]
    return found._replace(problems=(*problems, *found.problems), condemned=tuple(condemned))


def _bad_record(url: str, why: str) -> Problem:
    return Problem("bad-record", url, f"the record {why.removeprefix(f'{url} ')}")


def _examine_files(store: Store, stored: TaskRecords, sizes: Mapping[str, int], level: Level) -> Examination:
    history = stored.history
    verdict = judge(store, [_case(stored, sizes)])[0]
    if verdict.state is not State.DONE:
        problems = tuple(problem for problem in verdict.problems if problem.kind != "bad-record")
        if urls.is_s3(store.root) and etags.were_uploaded_directly(history):
            detail = "or its upload has not finished"
            problems = tuple(one._replace(detail=detail) if one.kind == "lost" else one for one in problems)
            return Examination(problems, may_be_uploading=True)
        return Examination(problems, pending=verdict.state is State.UNPLACED)
    if level is Level.LIST or (name := verdict.name) not in stored.records:
        return Examination()
    in_place = name.token in history.in_place
    answers = [_verify(store, file, level, in_place) for file in history.kept(name, stored.records[name])]
    found = tuple(answer for answer in answers if isinstance(answer, Problem))
    return Examination(found, unverified=answers.count(False))


def _case(stored: TaskRecords, sizes: Mapping[str, int]) -> Case:
    """The done rule's case: a record is held to its own outputs, whatever the campaign declares today."""
    history, name = stored.history, stored.history.unrivalled
    if name not in stored.records or history.gone(name, TAKEN):
        return history, Expectation(), {}
    record = stored.records[name]
    return history, Expectation(record.targets), {path: sizes[path] for path in record.sizes if path in sizes}


def _verify(store: Store, file: File, level: Level, in_place: bool) -> Problem | bool:
    """What is wrong with a file's content, or else whether it could be compared."""
    path = location(store, file, in_place=in_place)
    try:
        found = None if level is Level.READ else transfer.server_checksum(store, path, insist=True)
        if not found:  # a server without checksums has its files read
            for _ in range(2):  # it may have been spoiled on the way
                (_size, found), crc32 = transfer.measure_stored(store, path, file.size)
                if found == file.adler32 and file.crc32 in (None, crc32):
                    return True
            if found == file.adler32:
                return Problem("checksum", store.url(path), f"CRC-32 {crc32}, recorded {file.crc32}")
    except StorageError as error:
        if error.fault is Fault.OFFLINE:
            return False
        if error.fault is not Fault.ABSENT:
            raise
        return compare(store, file, path, None, by_checksum=False) or False
    if found != file.adler32:
        return Problem("checksum", store.url(path), f"Adler-32 {found}, recorded {file.adler32}")
    return True
