"""Lets the results of older formats notice the edits that their own fingerprint of the code leaves out.

They do not say which outside programs or variables made them. So the ledger takes those of the first run
that meets them: it pins each older fingerprint to the one that today's format gave then.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

from srmflow.tasks.spec import Group, Spec

Pins = Mapping[str, str]
"""From `GROUP OLDER_FINGERPRINT` to a fingerprint of today's format."""


def unpinned(spec: Spec, pins: Pins) -> dict[str, str]:
    """The pins that `spec` adds.

    Only events get any after the first time, when an edit may have been undone. An edited step runs again,
    and each of its many edits would lengthen the ledger.
    """
    groups = [group for group in spec.groups if (group.is_events or not pins) and not spec.described]
    return {key: group.code for group in groups for key in _keys(group) if key not in pins}


def judged_by(spec: Spec, pins: Pins) -> Spec:
    """The spec without the older fingerprints that are pinned to other code, so that no record has them.

    A description was judged when it was written.
    """
    if not pins or spec.described:
        return spec
    return replace(spec, groups=tuple(_judged(group, pins) for group in spec.groups))


def _judged(group: Group, pins: Pins) -> Group:
    first, second = (pins.get(key, group.code) == group.code for key in _keys(group))
    return replace(group, code_1=group.code_1 if first else "", code_2=group.code_2 if second else "")


def _keys(group: Group) -> Iterator[str]:
    return (f"{group.key} {group.code_in(number)}" for number in "12")
