"""The events as `map.js` draws them: one digit each."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from srmflow.monitoring.task_states import STATES, CampaignStatus
from srmflow.tasks.acceptances import spans_of
from srmflow.tasks.series import Series

SHADES = (STATES[0], "stale", *STATES[1:])
_MAX_MAPS = 48


class EventMap(NamedTuple):
    name: str
    digits: str
    """Indices into `SHADES`."""
    runs: list[tuple[str, int, int]]
    """Prefix, first number and length of each run of consecutive ids."""
    counts: dict[str, int]


def event_maps(now: CampaignStatus) -> list[EventMap]:
    """One for each window, or one for all if there are very many."""
    windows = [series for series in now.workflow.series if series.group.is_events]
    if len(windows) > _MAX_MAPS:
        return [_map(f"{len(windows):,} windows, one after the other", windows, now)]
    return [_map(series.prefix, [series], now) for series in windows]


def _map(name: str, windows: Sequence[Series], now: CampaignStatus) -> EventMap:
    shades = ["stale" if task in now.stale else now.states[task] for one in windows for task in one.ids()]
    tally = Counter(shades)
    return EventMap(
        name,
        "".join(str(SHADES.index(shade)) for shade in shades),
        [(one.prefix, first, last - first + 1) for one in windows for first, last in spans_of(one.numbers)],
        {shade: tally[shade] for shade in SHADES if tally[shade]},
    )
