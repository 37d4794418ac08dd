"""The geometry of the charts. Each position is a percentage of the plot's width or height."""

import bisect
import itertools
import math
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from srmflow.monitoring.advice import Weighted, quantile

Units = Sequence[tuple[str, float]]
"""Names and sizes, largest first."""

SECONDS: Units = (("h", 3600), ("min", 60), ("s", 1), ("ms", 0.001))
MEMORY: Units = (("GB", 1e9), ("MB", 1e6))
RATE: Units = (("GB/s", 1e9), ("MB/s", 1e6), ("kB/s", 1e3), ("B/s", 1))

_BINS = 30
_POINTS = 300
_TIME_STEPS = (1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 10800, 21600, 43200, 86400)


class Tick(NamedTuple):
    at: float
    label: str


class Bar(NamedTuple):
    left: float
    width: float
    height: float
    label: str


class Histogram(NamedTuple):
    bars: list[Bar]
    x: list[Tick]
    y: list[Tick]
    figures: dict[str, str]


class Curves(NamedTuple):
    curves: dict[str, str]
    """The points of a polyline, by the name of the curve."""
    x: list[Tick]
    y: list[Tick]


def histogram(values: Weighted, units: Units) -> Histogram | None:
    """A histogram whose last bar takes all far beyond the 99th percentile, so no outlier squeezes it."""
    if not values:
        return None
    marks = {"median": 0.5, "99%": 0.99, "largest": 1.0}
    _, high, largest = figures = [quantile(values, share) for share in marks.values()]
    name, unit = _unit(high, units)
    top, x = _axis(min(largest, 1.5 * high) / unit or 1, lambda value: f"{value:g}")
    width = top / _BINS
    sums = [0.0] * _BINS
    for value, weight in values:
        sums[max(0, min(int(value / unit / width), _BINS - 1))] += weight
    ceiling, y = _count_axis(max(sums))
    edges = [*(index * width for index in range(_BINS)), max(top, largest / unit)]
    bars = [
        Bar(100 * i / _BINS, 100 / _BINS, 100 * n / ceiling, f"{low:.3g} to {up:.3g} {name}: {n:,.0f}")
        for i, (n, (low, up)) in enumerate(zip(sums, itertools.pairwise(edges), strict=True))
        if n
    ]
    x[-1] = Tick(100, f"{x[-1].label}+ {name}" if largest / unit > top else f"{x[-1].label} {name}")
    return Histogram(bars, x, y, {mark: amount(one, units) for mark, one in zip(marks, figures, strict=True)})


def timeline(curves: dict[str, Weighted]) -> Curves | None:
    """Running totals. The values are times."""
    moments = [moment for curve in curves.values() for moment, _ in curve]
    if not moments:
        return None
    margin = max((max(moments) - min(moments)) / 50, 1)
    start, span = min(moments) - margin, max(moments) - min(moments) + 2 * margin
    ceiling, y = _count_axis(max(sum(weight for _, weight in curve) for curve in curves.values()))
    lines = {name: _polyline(sorted(curve), start, span, ceiling) for name, curve in curves.items() if curve}
    return Curves(lines, _time_axis(start, span), y)


def falling(errors: Sequence[tuple[int, float]], aim: float | None) -> Curves:
    """An error by the number of tasks, and the one that `until` aims at."""
    end, x = _count_axis(errors[-1][0])
    top, y = _axis(max(aim or 0, *(error for _, error in errors)), lambda value: f"{value:.3g}")
    lines = {"error": errors} | ({"aim": [(0, aim), (round(end), aim)]} if aim else {})
    points = {
        name: " ".join(f"{100 * tasks / end:.2f},{100 - 100 * error / top:.2f}" for tasks, error in line)
        for name, line in lines.items()
    }
    return Curves(points, x, y)


def amount(value: float, units: Units) -> str:
    name, unit = _unit(value, units)
    return f"{value / unit:,.{int(value < 100 * unit)}f} {name}"


def _unit(value: float, units: Units) -> tuple[str, float]:
    return next((pair for pair in units if value >= 2 * pair[1]), units[-1])


def _polyline(curve: Weighted, start: float, span: float, ceiling: float) -> str:
    moments = [moment for moment, _ in curve]
    totals = [0, *itertools.accumulate(weight for _, weight in curve)]
    shares = [index / _POINTS for index in range(_POINTS + 1)]
    heights = [totals[bisect.bisect(moments, start + share * span)] / ceiling for share in shares]
    return " ".join(f"{100 * x:.2f},{100 - 100 * y:.2f}" for x, y in zip(shares, heights, strict=True))


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)


def _axis(highest: float, label: Callable[[float], str], finest: float = 0) -> tuple[float, list[Tick]]:
    """Where an axis from zero ends, and its ticks."""
    step = _round_step(max(highest / 5, finest))
    steps = math.ceil(round(highest / step, 6))
    return steps * step, [Tick(100 * index / steps, label(index * step)) for index in range(steps + 1)]


def _count_axis(highest: float) -> tuple[float, list[Tick]]:
    return _axis(highest, lambda value: f"{value:,.0f}", finest=1)


def _time_axis(start: float, span: float) -> list[Tick]:
    step = next((step for step in _TIME_STEPS if step >= span / 7), 86400 * math.ceil(span / 7 / 86400))
    form = "%H:%M:%S" if step < 60 else "%d %b %H:%M" if step < 86400 else "%d %b"
    moments = range(math.ceil(start / step) * step, math.ceil(start + span), step)
    return [Tick(100 * (at - start) / span, time.strftime(form, time.gmtime(at))) for at in moments]
