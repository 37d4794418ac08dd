"""The usual case of the done rule, told from listings alone, so that no record is read.

Its only answers are "plainly done" and "ask the rule". A property test holds it to the rule.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Union

from srmflow.manifest import etags, names
from srmflow.manifest.formats import FORMATS, format_of
from srmflow.manifest.history import DROPPED, TAKEN, Entries, History, by_leaf, history_of, is_among
from srmflow.manifest.layout import Target, layout, layouts
from srmflow.manifest.names import ALONE, NONE, RecordName

Listed = Union[str, Entries]
"""The name of a task's sole entry, if that is a whole first record. Otherwise all its entries."""

_ETAGS = RecordName._fields.index("etags")
_PLAIN_NAMES = {
    number: (one.name_fields - 1, f"~{NONE}" if one.name_fields > _ETAGS else "")
    for number, one in FORMATS.items()
    if one.layout is layout
}
"""For each format that `sieve` can judge: the separators in a name, and its end if it has no ETags."""


def plainly_done(history: History, targets: Sequence[Target], seen: Mapping[str, int]) -> RecordName | None:
    """The record whose name vouches for just these targets, and for the files `seen` at them."""
    name = history.unrivalled
    if not (name and targets) or history.newer or name.token in history.in_place or history.gone(name, TAKEN):
        return None
    dropped = history.gone(name, DROPPED)
    for target in targets:
        if not (target.optional or any(map(target.holds, seen)) or names.key(target.path) in dropped):
            return None
    kept = {path: size for path, size in seen.items() if not is_among(path, dropped)} if dropped else seen
    if not etags.confirm(history, name, kept):
        return None
    if dropped:
        left = layout(targets, seen, dropped)
        return (
            name if any((one.token, one.layout) == (name.token, left) for one in history.removals) else None
        )
    return name if name.layout == format_of(name).layout(targets, seen) else None


def sieve(
    listed: Iterable[Listed],
    paths: Sequence[Iterable[str]],
    local_names: Sequence[Iterable[str]],
    sizes: Mapping[str, int],
) -> list[bool]:
    """`plainly_done` for the tasks that have a sole record and plain files, with no object for each."""
    return [
        isinstance(sole, str) and found in sole  # no other field can hold this digest
        for sole, found in zip(listed, layouts(paths, local_names, sizes))
    ]


def by_task(sizes: Mapping[str, int]) -> dict[str, Listed]:
    """A manifest folder's listing, by leaf."""
    sole: dict[str, str] = {}
    others = {}
    for name, size in sizes.items():
        leaf, _, rest = name.partition("~")
        separators, end = _PLAIN_NAMES.get(rest[:1], (0, "~"))
        is_first_and_whole = rest.startswith(f"~{ALONE}~{size}~", 1)
        if is_first_and_whole and leaf not in sole and name.count("~") == separators and name.endswith(end):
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
        """Those of `tasks` whose record has another format or other fingerprints than `model`."""
        counted = {"format", "code", "basis", "inputs"}
        fields = [
            re.escape(text) if key in counted else "[^~]*" for key, text in model._asdict().items() if text
        ]
        is_like, found = re.compile("~".join(fields)).fullmatch, self.names
        return [task for task in tasks if task in found and not is_like(found[task])]
