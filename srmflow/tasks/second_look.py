"""Looks at the manifest again before it calls a task unfinished that shows signs of having run."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import partial
from typing import Callable

from srmflow.manifest import names
from srmflow.manifest.done import Case, State, Verdict, judge
from srmflow.manifest.history import DROPPED, History, by_leaf, history_of
from srmflow.manifest.listing import list_again, list_proved, may_cut_listings
from srmflow.storage.store import Store

_CHUNK = 100
"""A busy dCache ends a listing after a whole number of chunks, and may then cut that of the outputs too."""
_NO_FILE_SHOWS = (f"~{DROPPED}~", f"~{names.IN_PLACE}")
"""In the names of entries whose tasks are done with nothing at their final paths."""


def judge_surely(store: Store, cases: list[Case]) -> list[Verdict]:
    """`judge`, for histories from listings that may be cut. Those that prove short are replaced in `cases`.

    A task with no entry and no output is the usual unfinished one, and costs no further call.
    """
    verdicts = judge(store, cases)
    if not may_cut_listings(store, names.ROOT):
        return verdicts

    def unfinished() -> list[int]:
        return [at for at, verdict in enumerate(verdicts) if verdict.state is not State.DONE]

    def look(doubtful: Sequence[int], list_anew: Callable[[Store, str], dict[str, int]]) -> None:
        histories = _histories(store, [cases[at][0].task for at in doubtful], list_anew)
        grown = [at for at in doubtful if histories[cases[at][0].task] != cases[at][0]]
        for at in grown:
            cases[at] = histories[cases[at][0].task], *cases[at][1:]
        # The outputs were looked at before this listing, so they are asked for again by name.
        for at, verdict in zip(grown, judge(store, [(*cases[at][:2], {}) for at in grown])):
            verdicts[at] = verdict

    folders = {names.locate(cases[at][0].task)[0] for at in unfinished()}
    hiding = {folder for folder in folders if _may_hide_a_task(store.seen.names(store.url(folder)))}
    look([at for at in unfinished() if _may_have_run(cases[at], hiding)], list_again)
    look([at for at in unfinished() if cases[at][2] and not cases[at][0].records], list_proved)
    return verdicts


def _may_hide_a_task(entries: Collection[str]) -> bool:
    """Whether a folder with these entries deserves a second look even for a task that shows no output."""
    ends_with_a_chunk = bool(entries) and len(entries) % _CHUNK == 0
    return ends_with_a_chunk or any(sign in name for name in entries for sign in _NO_FILE_SHOWS)


def _may_have_run(case: Case, hiding: set[str]) -> bool:
    history, _, outputs = case
    return bool(outputs) or history != History(history.task) or names.locate(history.task)[0] in hiding


def _histories(
    store: Store, tasks: Sequence[str], list_anew: Callable[[Store, str], dict[str, int]]
) -> dict[str, History]:
    places = {task: names.locate(task) for task in tasks}
    folders = sorted({folder for folder, _ in places.values()})
    leaves = dict(zip(folders, map(by_leaf, store.map(partial(list_anew, store), folders))))
    return {task: history_of(task, leaves[folder].get(leaf, [])) for task, (folder, leaf) in places.items()}
