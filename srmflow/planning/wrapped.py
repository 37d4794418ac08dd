"""Which events are unfinished, for people who use `wrap` and have no campaign file."""

import re
from collections.abc import Sequence
from contextlib import suppress

from srmflow.manifest.done import Expectation, State, from_listings, judge
from srmflow.manifest.history import History, read_record
from srmflow.manifest.record import BadRecord, NewerFormat
from srmflow.storage.store import Store
from srmflow.tasks.ledger import Ledger
from srmflow.tasks.listings import list_histories, sight
from srmflow.tasks.series import Series
from srmflow.tasks.spec import EVENTS, Group, Output, Spec
from srmflow.tasks.workflow import Workflow

_ANY = Expectation()


def missing_ids(store: Store, ids: Sequence[int]) -> list[int]:
    series = Series(Group(EVENTS, (), ()), EVENTS, {}, ids)
    histories = list_histories(store, [series])[0]
    seen: list[dict[str, int] | None] = [None] * len(ids)
    if outputs := _guess_outputs(store, histories):
        series = Series(Group(EVENTS, (), outputs), EVENTS, {}, ids)
        sightings = list(sight(store, Workflow(Spec("", store.root, ()), Ledger()), [series])[0])
        histories, seen = [one.history for one in sightings], [one.seen for one in sightings]

    def is_missing(index: int) -> bool:
        history = histories[index]
        if history.excluded:
            return False
        verdict = from_listings(history, _ANY, seen[index]) or judge(store, history, _ANY)
        if verdict.state is State.NEWER:
            raise NewerFormat(verdict.problems[0].url)
        return verdict.state is not State.DONE

    return [number for number, gone in zip(ids, store.map(is_missing, range(len(ids))), strict=True) if gone]


def _guess_outputs(store: Store, histories: Sequence[History]) -> tuple[Output, ...]:
    """Templates from one record, which spare reading the others.

    A wrong guess costs only time, since a record's name holds a digest of its true paths.
    """
    for history in reversed(histories):
        if name := history.unrivalled:
            with suppress(BadRecord):
                files = read_record(store, history, name).files
                return tuple(Output(file.name, _template(file.path, name.leaf)) for file in files)
    return ()


def _template(path: str, number: str) -> str:
    def field(found: re.Match[str]) -> str:
        return f"{{event:0{len(found[0])}d}}" if found[1] else "{event}"

    return re.sub(rf"(?<!\d)(0*){number}(?!\d)", field, path.replace("{", "{{").replace("}", "}}"))
