"""Absence needs evidence: before a task is called unfinished, looks for signs that a listing has misled.

A record's name cannot be guessed, so only listings can show that there is none. They are repeated for the
tasks that show a sign of having run. The usual unfinished task shows none, and costs no further listing.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from typing import Callable

from srmflow.manifest import names
from srmflow.manifest.done import Case, State, Verdict, judge
from srmflow.manifest.history import DROPPED, History, histories_in
from srmflow.manifest.listing import list_again, list_proved
from srmflow.storage.store import Store

ASKED_BY_NAME = 4
"""Of the tasks that show neither an entry nor an output, so many are checked without any listing."""
_CHUNK = 100
"""A busy dCache ends a listing after a whole number of chunks, and may then cut that of the outputs too."""
_NO_FILE_SHOWS = (f"~{DROPPED}~", f"~{names.IN_PLACE}")
"""In the names of entries whose tasks are done with nothing at their final paths."""

_Judged = tuple[Case, Verdict]


def judge_surely(store: Store, cases: Sequence[Case], *, all_temp: bool = False) -> list[_Judged]:
    """`judge`, for histories that may be short or out of date. Each case comes back with its latest.

    With `all_temp`, the tasks keep no output once it has been read.
    """
    judged = {case[0].task: (case, verdict) for case, verdict in zip(cases, judge(store, cases))}
    doubted = [task for task, each in judged.items() if _may_be_dropped(*each)]
    if store.may_cut_listings:
        doubted += maybe_hidden(store, list(judged.values()), all_temp=all_temp)
    while doubted:
        doubted = [
            task for task in _renew(store, judged, doubted, list_again) if judged[task][1].lacks_a_file
        ]
    if store.may_cut_listings:  # which covers a server that always cuts at one length
        unrecorded = [
            task for task, ((history, _, seen), _) in judged.items() if seen and not history.records
        ]
        _renew(store, judged, unrecorded, list_proved)
    return list(judged.values())


def maybe_hidden(store: Store, judged: Sequence[_Judged], *, all_temp: bool = False) -> list[str]:
    """The unfinished tasks in those folders whose latest listing may have left out an entry of one."""
    unfinished: dict[str, list[Case]] = {}
    for case, verdict in judged:
        if verdict.state is not State.DONE:
            unfinished.setdefault(names.locate(case[0].task)[0], []).append(case)
    doubted: list[Case] = []
    blank: list[Case] = []
    for folder, cases in unfinished.items():
        shown = store.seen.latest(store.url(folder))
        if any(map(_has_run, cases)) or _may_hide_a_task(shown):
            doubted += cases
        elif shown:  # else the folder is absent, or was proved to be empty
            blank += cases
    if blank and (all_temp or any(map(_lacks_a_recorded_file, judged)) or not _lack_outputs(store, blank)):
        doubted += blank
    return [history.task for history, _, _ in doubted]


def _has_run(case: Case) -> bool:
    history, _, outputs = case
    return bool(outputs) or history != History(history.task)


def _may_hide_a_task(entries: Sequence[str]) -> bool:
    """Whether a folder with these entries deserves a second look even for a task that shows no output."""
    text = "/".join(entries)
    return bool(entries) and (len(entries) % _CHUNK == 0 or any(sign in text for sign in _NO_FILE_SHOWS))


def _lacks_a_recorded_file(judged: _Judged) -> bool:
    """Whether a task is done though its output did not show, so that the outputs' listing proves nothing."""
    case, verdict = judged
    return verdict.state is State.DONE and any(path not in case[2] for path in _required_files(case))


def _lack_outputs(store: Store, cases: Sequence[Case]) -> bool:
    """Whether no output is found by name, which no server can cut short. Of many tasks, a few are asked."""
    last = len(cases) - 1
    sample = sorted({last * step // (ASKED_BY_NAME - 1) for step in range(ASKED_BY_NAME)})
    required = [_required_files(cases[at]) for at in sample]
    return all(required) and not any(store.map(store.stat, [paths[-1] for paths in required]))


def _required_files(case: Case) -> list[str]:
    return [path for path, optional, _ in case[1].targets if not (optional or path.endswith("/"))]


def _may_be_dropped(case: Case, verdict: Verdict) -> bool:
    """Whether a drop since the listing would change the verdict.

    A file then seems lost. Where files stay in place, a rival's result stands in for it.
    """
    history = case[0]
    return verdict.lacks_a_file or (bool(history.in_place) and len(history.live) > 1)


def _renew(
    store: Store,
    judged: dict[str, _Judged],
    tasks: Sequence[str],
    list_anew: Callable[[Store, str], dict[str, int]],
) -> list[str]:
    """List the tasks' folders anew, judge again those tasks whose entries have changed, and return them."""
    folders: dict[str, list[str]] = {}
    for task in dict.fromkeys(tasks):
        folders.setdefault(names.locate(task)[0], []).append(task)
    histories = chain(
        *store.map(lambda folder: histories_in(list_anew(store, folder), folders[folder]), folders)
    )
    cases = [(new, *old[1:]) for new in histories if new != (old := judged[new.task][0])[0]]
    # The outputs were looked at before this listing, so they are asked for again by name.
    verdicts = judge(store, [(history, expect, {}) for history, expect, _ in cases])
    judged.update((case[0].task, (case, verdict)) for case, verdict in zip(cases, verdicts))
    return [history.task for history, _, _ in cases]
