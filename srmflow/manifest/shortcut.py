"""The usual case of the done rule, told from listings alone, so that no record is read.

Its only answers are "plainly done" and "ask the rule". A property test holds it to the rule.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Union

from srmflow.manifest import names
from srmflow.manifest.history import DROPPED, TAKEN, Entries, History, by_leaf, history_of
from srmflow.manifest.layout import Target, layout, layout_1, layouts
from srmflow.manifest.names import ALONE, FORMAT, RecordName

Listed = Union[str, Entries]
"""The name of a task's sole entry, if that is a whole first record. Otherwise all its entries."""

_SEPARATORS = len(RecordName._fields) - 1
_LAYOUT = RecordName._fields.index("layout")


def plainly_done(history: History, targets: Sequence[Target], seen: Mapping[str, int]) -> RecordName | None:
    """The record whose name vouches for just these targets, and for the files `seen` at them."""
    name = history.unrivalled
    if not (name and targets) or history.newer or name.token in history.in_place or history.gone(name, TAKEN):
        return None
    dropped = history.gone(name, DROPPED)
    for target in targets:
        if not (target.optional or any(map(target.holds, seen)) or names.key(target.path) in dropped):
            return None
    if dropped:
        left = layout(targets, seen, dropped)
        return (
            name if any((one.token, one.layout) == (name.token, left) for one in history.removals) else None
        )
    return name if name.layout == (layout_1(seen) if name.format == "1" else layout(targets, seen)) else None


def sieve(
    listed: Iterable[Listed],
    paths: Sequence[Iterable[str]],
    local_names: Sequence[Iterable[str]],
    sizes: Mapping[str, int],
) -> list[bool]:
    """`plainly_done` for the tasks that have a sole record and plain files, with no object for each."""
    return [
        isinstance(sole, str) and sole.split("~", _LAYOUT + 1)[_LAYOUT] == found
        for sole, found in zip(listed, layouts(paths, local_names, sizes))
    ]


def by_task(sizes: Mapping[str, int]) -> dict[str, Listed]:
    """A manifest folder's listing, by leaf."""
    sole: dict[str, str] = {}
    others = {}
    first = f"{FORMAT}~{ALONE}"
    for name, size in sizes.items():
        leaf, _, rest = name.partition("~")
        if leaf not in sole and rest.startswith(f"{first}~{size}~") and name.count("~") == _SEPARATORS:
            sole[leaf] = name
        else:
            others[name] = size
    crowded = by_leaf(others)
    for leaf in crowded.keys() & sole.keys():
        crowded[leaf].append((sole[leaf].split("~"), sizes[sole[leaf]]))
    return {**sole, **crowded}


def history(task: str, listed: Listed) -> History:
    return History(task, (names.parse(listed),)) if isinstance(listed, str) else history_of(task, listed)


class Records(Mapping[str, RecordName]):
    """A record for each of some tasks, kept as text."""

    def __init__(self) -> None:
        self.names: dict[str, str] = {}

    def __getitem__(self, task: str) -> RecordName:
        return names.parse(self.names[task])

    def __contains__(self, task: object) -> bool:
        return task in self.names

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)

    def unlike(self, tasks: Iterable[str], model: RecordName) -> list[str]:
        """Those of `tasks` whose record has other fingerprints than `model`."""
        same, inputs, found = f"~{model.code}~{model.basis}~", model.inputs, self.names
        return [
            task
            for task in tasks
            if (name := found.get(task))
            and (same not in name or (inputs and name.rsplit("~", 2)[1] != inputs))
        ]
