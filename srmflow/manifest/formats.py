"""The rules of each stored format. Only the newest is written, and each entry is judged by its own.

So an upgrade makes nothing stale or unfinished: a task gets the newer rules when it next runs.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Callable, NamedTuple

from srmflow.manifest import names
from srmflow.manifest.layout import Target, layout
from srmflow.manifest.names import RecordName


class Format(NamedTuple):
    number: int
    name_fields: int
    """How many fields a record's name has."""
    record_keys: tuple[str, ...]
    layout: Callable[[Sequence[Target], Mapping[str, int]], str]
    """The digest by which a listing confirms a record."""
    knows_outputs: bool = True
    """A record has the outputs as they were declared, so renaming or swapping them is noticed."""
    knows_contents: bool = True
    """Inputs and parents count by content, so a task that runs again can come back as the same result."""
    checks_wrap: bool = True
    """`wrap` refuses to skip a task that another command made."""
    withholds_variables: bool = True
    """A result that `run` made has not seen the shell's settings, unless the campaign passed them on."""
    masks_values: bool = True
    """A credential counts by its digest, so a reader who has only that gets the same fingerprint."""
    knows_transferred: bool = True
    """The files that HTCondor brings to one task count by their content, and not only by their name."""
    step_seeds: bool = True
    """In a ledger that was begun in this format, a step for each event has seeds of its own."""
    equal_rows: bool = True
    """In such a ledger, each of a table's equal rows counts."""


def _paths_and_sizes(targets: Sequence[Target], sizes: Mapping[str, int]) -> str:
    return names.digest("".join([f"{path}\0{size}\n" for path, size in sorted(sizes.items())]))


_KEYS_1 = ("format", "task", "files", "code", "basis", "seed", "about")
_KEYS_2 = (*_KEYS_1, "stamps", "outputs", "folders", "metrics", "generation")

CURRENT = Format(names.FORMAT, len(RecordName._fields), (*_KEYS_2, "input_sizes"), layout)
_SECOND = Format(
    2,
    11,
    _KEYS_2,
    layout,
    checks_wrap=False,
    withholds_variables=False,
    masks_values=False,
    knows_transferred=False,
    step_seeds=False,
    equal_rows=False,
)
_FIRST = _SECOND._replace(
    number=1,
    name_fields=9,
    record_keys=_KEYS_1,
    layout=_paths_and_sizes,
    knows_outputs=False,
    knows_contents=False,
)
FORMATS = {str(one.number): one for one in (_FIRST, _SECOND, CURRENT)}
"""By number, as a name spells it."""


def format_of(name: RecordName) -> Format:
    return FORMATS[name.format]


def numbered(number: int) -> Format:
    return FORMATS[str(number)]
