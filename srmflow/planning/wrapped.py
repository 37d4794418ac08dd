"""Which events are unfinished, for people who use `wrap` and have no campaign file."""

import re
from collections.abc import Sequence
from contextlib import suppress

from srmflow.manifest.done import Case, Expectation, State
from srmflow.manifest.history import History, read_record
from srmflow.manifest.record import BadRecord, NewerFormat
from srmflow.manifest.second_look import judge_surely
from srmflow.manifest.shortcut import plainly_done
from srmflow.storage.store import Store
from srmflow.tasks.listings import list_histories, list_series
from srmflow.tasks.series import Series
from srmflow.tasks.spec import EVENTS, Group, Output


def missing_ids(store: Store, ids: Sequence[int]) -> list[int]:
    series = Series(Group(EVENTS, (), ()), EVENTS, {}, ids)
    histories = list_histories(store, [series])[0]
    cases: list[Case] = [(history, Expectation(), {}) for history in histories]
    if outputs := _guess_outputs(store, histories):
        series = Series(Group(EVENTS, (), outputs), EVENTS, {}, ids)
        listings = list_series(store, None, [series])[0]
        cases = [
            (
                history,
                Expectation(targets if not history.records or plainly_done(history, targets, seen) else ()),
                seen,
            )
            for history, targets, seen in listings
        ]
    missing = []
    for number, ((history, _, _), verdict) in zip(ids, judge_surely(store, cases), strict=True):
        if verdict.state is State.NEWER and not history.excluded:
            raise NewerFormat(verdict.problems[0].url)
        if verdict.state is not State.DONE and not history.excluded:
            missing.append(number)
    return missing


def _guess_outputs(store: Store, histories: Sequence[History]) -> tuple[Output, ...]:
    """Templates from one record, which spare reading the others.

    A wrong guess costs only time, since a record's name holds a digest of its true paths.
    """
    for history in reversed(histories):
        if name := history.unrivalled:
            with suppress(BadRecord):
                return tuple(
                    Output(_template(local, name.leaf), _template(path, name.leaf), optional)
                    for path, optional, local in read_record(store, history, name).targets
                )
    return ()


def _template(path: str, number: str) -> str:
    def field(found: re.Match[str]) -> str:
        return f"{{event:0{len(found[0])}d}}" if found[1] else "{event}"

    return re.sub(rf"(?<!\d)(0*){number}(?!\d)", field, path.replace("{", "{{").replace("}", "}}"))
