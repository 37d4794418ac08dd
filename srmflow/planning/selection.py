"""Tasks as people name them: an id, a step or window, a glob, or a range of numbers."""

import difflib
import fnmatch
import itertools
import re
from collections.abc import Collection, Container, Iterable, Iterator, Sequence

from srmflow.errors import UsageError
from srmflow.tasks.series import Series, Task, group_of, id_hint
from srmflow.tasks.spec import EVENTS
from srmflow.tasks.survey import Survey

_SPAN = re.compile(r"\d+-\d+")
_RANGES = re.compile(r"\d{1,18}(-\d{1,18})?(,\d{1,18}(-\d{1,18})?)*", re.ASCII)


def select(all_series: Sequence[Series], patterns: Iterable[str]) -> list[Task]:
    """The tasks that the patterns name, in task order and each once. One that names nothing is an error."""
    chosen: dict[str, set[int]] = {}
    for pattern in patterns:
        if not isinstance(pattern, str):
            raise UsageError(
                f"{pattern!r} is no name of a task", 'Write "events/17", and unpack a list with *.'
            )
        text = pattern.strip().rstrip("/")
        found = list(_by_name(all_series, text)) or list(_by_number(all_series, text))
        if not found:
            raise UsageError(f"the campaign has no task {pattern!r}", _hint(all_series, text))
        for task in found:
            chosen.setdefault(task.series.prefix, set()).add(task.number)
    return [task for series in all_series for task in series.only(sorted(chosen.get(series.prefix, ())))]


def select_one(all_series: Sequence[Series], pattern: str) -> Task:
    first, *others = select(all_series, [pattern])
    if others:
        raise UsageError(f"{pattern!r} names {len(others) + 1:,} tasks", f"Name one, such as {first.id}.")
    return first


def first_missing(state: Survey, count: int, among: Container[str] | None = None) -> set[str]:
    """A pilot: so many unfinished events of each sample and window, and the unfinished steps before them."""
    wanted: list[Task] = []
    named = False
    for series in state.workflow.series:
        if group_of(series.prefix) == EVENTS:
            events = [task for task in series if among is None or task.id in among]
            wanted += itertools.islice((task for task in events if task.id in state.unfinished), count)
            named |= bool(events)
    if not named:
        raise UsageError("--pilot tries events, and none is named", "Name a sample or a window, or no task.")
    chosen: set[str] = set()
    while wanted:
        if (task := wanted.pop()).id in state.unfinished and task.id not in chosen:
            chosen.add(task.id)
            wanted += (parent for series in state.workflow.parents(task) for parent in series)
    return chosen


def whole_code(text: str, known: Collection[str]) -> str:
    """The fingerprint that the user means. As with git, its first four characters or more will do."""
    text = text.strip().lower()
    matches = [code for code in known if code == text or (len(text) >= 4 and code.startswith(text))]
    if len(matches) != 1:
        problem = "several versions start with" if matches else "none of these results was made by the code"
        raise UsageError(f"{problem} {text!r}", "`srmflow diff` lists the versions.")
    return matches[0]


def parse_ranges(text: str) -> list[range] | None:
    """`1-5,9`, with both ends included. None if the text is something else."""
    text = re.sub(r"\s*([,-])\s*", r"\1", text.strip().replace("..", "-"))
    if not _RANGES.fullmatch(text):
        return None
    ends = [part.split("-") for part in text.split(",")]
    return [range(int(pair[0]), int(pair[-1]) + 1) for pair in ends]


def _by_name(all_series: Sequence[Series], pattern: str) -> Iterator[Task]:
    """The tasks whose ids match. A name also stands for all that lies below it."""
    matches = re.compile(fnmatch.translate(f"{pattern}/*")).match
    for series in all_series:
        yield from (task for task, name in zip(series, series.ids(), strict=True) if matches(f"{name}/"))


def _by_number(all_series: Sequence[Series], pattern: str) -> Iterator[Task]:
    """`events/10-20`, and `10-20` for the events of every window."""
    head, _, leaf = pattern.rpartition("/")
    ranges = parse_ranges(leaf) or []
    for series in all_series:
        if _is_below(series, head or EVENTS):
            _refuse_doubt(series, head, leaf)
            yield from (task for task in series if any(task.number in some for some in ranges))


def _refuse_doubt(series: Series, head: str, leaf: str) -> None:
    """Refuse `0-5` where it could be a window or a range, so that a slip chooses no other events."""
    windows = [value for value in series.values.values() if _SPAN.fullmatch(value)]
    if windows and _SPAN.fullmatch(leaf) and not fnmatch.fnmatchcase(series.prefix, head):
        raise UsageError(
            f"{leaf} could be a window or a range of events",
            f"Write a window like {series.prefix}, and a range like '{head or EVENTS}/*/{leaf}'.",
        )


def _is_below(series: Series, head: str) -> bool:
    if series.level:
        return fnmatch.fnmatchcase(series.prefix, head)
    return fnmatch.fnmatchcase(f"{series.prefix}/", f"{head}/*")


def _hint(all_series: Sequence[Series], text: str) -> str:
    names = {name for series in all_series for name in (series.prefix, series.group.name)}
    close = difflib.get_close_matches(text, names - {text}, n=1, cutoff=0.8)
    return f"Did you mean {close[0]}?" if close else id_hint(all_series)
