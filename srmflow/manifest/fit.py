"""Whether a record's files are the outputs that the campaign declares today."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from enum import Enum

from srmflow.manifest import formats
from srmflow.manifest.layout import Target
from srmflow.manifest.record import Record


class Fit(Enum):
    EXACTLY = "exactly"
    LOOSELY = "loosely"
    """A file has a new name in the job's folder, or an optional output is new. The result may be right."""
    NOT = "not"


def fit(record: Record, targets: Sequence[Target]) -> Fit:
    def is_filled(target: Target) -> bool:
        return any(target.holds(file.path) for file in record.files)

    if not all(target.optional or is_filled(target) for target in targets):
        return Fit.NOT
    if not formats.numbered(record.format).knows_outputs:
        return Fit.EXACTLY
    unwritten = {target.name for target in record.targets if not is_filled(target)}
    made = _by_path(target for target in record.targets if is_filled(target))
    asked = _by_path(target for target in targets if is_filled(target) or target.name not in unwritten)
    changed = [path for path in asked if asked[path] != made.get(path)]
    for path in changed:
        moved_in = any(asked[path] & made[other] for other in made if other != path)
        moved_out = any(made.get(path, set()) & asked[other] for other in asked if other != path)
        if moved_in or moved_out or (path[-1] == "/" and is_filled(Target(path))):
            return Fit.NOT
    return Fit.LOOSELY if changed else Fit.EXACTLY


def _by_path(targets: Iterable[Target]) -> dict[str, set[str]]:
    """Patterns may share a folder."""
    found: dict[str, set[str]] = {}
    for target in targets:
        found.setdefault(target.path, set()).add(target.name)
    return found
