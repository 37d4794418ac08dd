"""Lays out the graph of a campaign's steps, from left to right. Positions are in pixels."""

from collections import Counter
from collections.abc import Mapping
from graphlib import TopologicalSorter
from typing import NamedTuple

from srmflow.tasks.spec import Spec

WIDTH, HEIGHT = 128, 58
_GAP_X, _GAP_Y = 36, 18
_LONGEST_NAME = 16


class Box(NamedTuple):
    name: str
    label: str
    x: int
    y: int
    counts: Counter[str]


class Diagram(NamedTuple):
    boxes: list[Box]
    edges: list[str]
    """SVG paths."""
    width: int
    height: int


def step_graph(spec: Spec, counts: Mapping[str, Counter[str]]) -> Diagram | None:
    """A step stands one column right of its furthest parent. None if there is only one box."""
    parents: dict[str, dict[str, None]] = {}
    for group in spec.groups:
        parents.setdefault(group.name, {}).update((parent.name, None) for parent in spec.parents_of(group))
    if len(parents) < 2:
        return None
    column: dict[str, int] = {}
    for name in TopologicalSorter(parents).static_order():
        column[name] = max((column[parent] + 1 for parent in parents[name]), default=0)
    filled, boxes = Counter[int](), {}
    for name in parents:
        x, y = column[name] * (WIDTH + _GAP_X), _GAP_Y + filled[column[name]] * (HEIGHT + _GAP_Y)
        label = name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"
        boxes[name] = Box(name, label, x, y, counts.get(name, Counter()))
        filled[column[name]] += 1
    edges = [_edge(boxes[parent], boxes[name]) for name in parents for parent in parents[name]]
    width = len(filled) * (WIDTH + _GAP_X) - _GAP_X
    return Diagram(list(boxes.values()), edges, width, max(filled.values()) * (HEIGHT + _GAP_Y) + _GAP_Y)


def _edge(parent: Box, child: Box) -> str:
    """One that skips a column runs between the rows, so that it passes behind no box."""
    start, end = (parent.x + WIDTH, parent.y + HEIGHT // 2), (child.x, child.y + HEIGHT // 2)
    if end[0] - start[0] == _GAP_X:
        return f"M{start[0]},{start[1]}{_bend(end[1] - start[1])}"
    lane = child.y - _GAP_Y // 2
    return f"M{start[0]},{start[1]}{_bend(lane - start[1])}H{end[0] - _GAP_X}{_bend(end[1] - lane)}"


def _bend(down: int) -> str:
    return f"c{_GAP_X // 2},0 {_GAP_X // 2},{down} {_GAP_X},{down}"
